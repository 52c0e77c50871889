#include "fuzz/parsers.hpp"

#include <stdexcept>

#include "base/text.hpp"
#include "cli/json.hpp"
#include "http/address.hpp"
#include "http/connection.hpp"
#include "profile/profile.hpp"
#include "protocol/aws_chunked.hpp"
#include "protocol/control.hpp"
#include "protocol/listing.hpp"
#include "protocol/outcome.hpp"
#include "protocol/token.hpp"
#include "protocol/xml.hpp"
#include "script_stream.hpp"
#include "store/record.hpp"

namespace objwire::test {
namespace {

using namespace protocol;

// Checks a property of an input that was accepted.
bool holds(bool property) {
  if (!property) throw std::logic_error("a property does not hold");
  return true;
}

bool text_token(std::string_view input) {
  const auto token = parse_text_token(input);
  return token && holds(*parse_text_token(to_text_token(*token)) == *token);
}

// Also as the bytes under the base64, where mutations reach further.
bool ow1_token(std::string_view input) {
  const auto token = parse_ow1_token(is_ow1(input) ? std::string(input) : "ow1." + to_base64(input, Base64::url));
  return token && holds(token->size() > 0 && *parse_ow1_token(to_ow1_token(*token)) == *token);
}

bool control(std::string_view input) {
  const auto message = parse_control(input);
  return message && holds(encode_control(*parse_control(encode_control(*message))) == encode_control(*message));
}

bool reply(std::string_view input) {
  const auto lines = split(input, '\n');
  if (lines.size() < 3) return false;
  const ResponseHead response{206,
                              {{"x-amz-rdma-reply", std::string(lines[0])},
                               {"x-amz-rdma-bytes-transferred", std::string(lines[1])},
                               {"content-range", std::string(lines[2])}}};
  const auto delivered = check_get_reply(response, 100, Range{10, 200});
  return outcome_of(response) == Outcome::rdma && delivered &&
         holds(delivered->range.offset == 10 && delivered->range.length <= 100 &&
               fits(10, delivered->range.length, delivered->object_size));
}

bool range(std::string_view input) {
  const auto selected = select_range(input, 1000);
  return selected && *selected &&
         holds((*selected)->length > 0 && fits((*selected)->offset, (*selected)->length, 1000));
}

bool target(std::string_view input) {
  const auto parsed = Target::parse(input);
  return parsed && holds(Target::parse(parsed->to_string())->to_string() == parsed->to_string());
}

// No input has a right signature.
bool signature(std::string_view input) {
  RequestHead request{"GET", "/", {{"host", "h"}, {"x-amz-date", "20260101T000000Z"}, {"x-amz-content-sha256", "0"}}};
  if (input.starts_with('/')) {
    request.target = input;
  } else {
    request.headers.emplace_back("authorization", input);
  }
  const auto parsed = Target::parse(request.target);
  const auto claim = parsed ? parse_claim(request, *parsed) : parsed.error();
  return claim && holds(!verify(*claim, request, *parsed, {"id", "secret"}, claim->time));
}

// The time of a signature is never one that its scope does not name.
bool date(std::string_view input) {
  const Headers headers{{"date", std::string(input)},
                        {"x-amz-content-sha256", "0"},
                        {"authorization", "AWS4-HMAC-SHA256 Credential=id/20260101/r/s3/aws4_request"}};
  const auto claim = parse_claim({"GET", "/", headers}, {"/"});
  return claim && holds(format_time(claim->time, TimeFormat::amz).starts_with("20260101"));
}

// The result does not depend on how the input is cut up.
bool aws_chunked(std::string_view input) {
  const auto decode = [&](std::size_t piece) -> std::optional<std::string> {
    AwsChunkedDecoder decoder(std::nullopt);
    std::string payload;
    const auto keep = [&](Bytes bytes) {
      payload += text_of(bytes);
      return Result<void>();
    };
    for (std::size_t at = 0; at < input.size(); at += piece) {
      if (!decoder.feed(bytes_of(input.substr(at, piece)), keep)) return std::nullopt;
    }
    return decoder.finish() ? std::optional(payload) : std::nullopt;
  };
  const auto payload = decode(4096);
  return holds(payload == decode(3)) && payload;
}

bool xml(std::string_view input) {
  const Error error = error_in(400, input);
  return holds(error.status == 400 && is_utf8(error.code + error.message)) && Xml::parse(input);
}

template <bool IsRequest>
bool http_message(std::string_view input) {
  http::Connection connection(std::make_unique<ScriptStream>(input, input.size() % 61 + 1));
  const auto head = [&] {
    if constexpr (IsRequest)
      return connection.receive_request({});
    else
      return connection.receive_response(false, {});
  }();
  if (!head) return false;
  // Stored metadata goes back on the wire, so no value may hold a line's end.
  for (const auto& [name, value] : head->headers) holds((name + value).find_first_of("\r\n") == value.npos);
  const auto body = connection.read_text(input.size(), {});
  return body && holds(connection.body_length().value_or(body->size()) == body->size());
}

bool encodings(std::string_view input) {
  const auto hex = from_hex(input);
  const auto base64 = from_base64(input);
  holds(!hex || to_hex(*hex) == to_lower(input));
  holds(from_base64(to_base64(input, Base64::url), Base64::url) == input);
  holds(percent_decode(percent_encode(input)) == input);
  return is_utf8(percent_decode(input).value_or("\xff")) &&
         (hex || base64 || parse_time(input, TimeFormat::http) || parse_time(input, TimeFormat::amz));
}

bool addresses(std::string_view input) {
  if (const auto subnet = Subnet::parse(input)) return holds(subnet->contains(*Gid::parse(subnet->base.to_string())));
  const auto endpoint = http::Endpoint::parse(input);
  return endpoint && holds(is_valid_header("host", endpoint->host_header) &&
                           http::Address::parse(endpoint->address.to_string())->host == endpoint->address.host);
}

bool record(std::string_view input) {
  const auto info = store::parse_description(input);
  return info && holds(store::encode_description(*info) == input);
}

bool adapter(std::string_view input) {
  const auto command = cli::parse_command(input);
  if (command) return true;
  const std::string line = cli::answer_line(1, command.error());
  return !holds(is_utf8(line) && line.find('\n') == line.size() - 1);
}

bool profile(std::string_view input) {
  const auto settings = parse_section(std::string(input), "default");
  if (!settings) return false;
  for (const auto& [name, value] : *settings) holds(value.find('\n') == value.npos && input.find(value) != input.npos);
  return !settings->empty();
}

bool list_page(std::string_view input) {
  const auto page = protocol::parse_list_page(input);
  if (page) holds(page->objects.size() + page->common_prefixes.size() <= input.size());
  return static_cast<bool>(page);
}

std::vector<std::string> control_seeds(const std::string& session, const PortAddress& port) {
  const RcEndpoint end{port, 7, 9, 1024, 4};
  const std::vector<ObjectVersion> objects{{{"b", "k"}, "v", "e"}};
  const std::vector<ObjectState> states{{200, 5, "e"}, {404}};
  std::vector<std::string> seeds;
  for (const Control& message : std::vector<Control>{
           Refusal{Code::busy, "why"}, Hello{{1, 2}, "agent"},
           Welcome{1, "i", session, {"hello", "token"}, {"dc"}, {9, 16, 64, 1, 1, 1}, "agent"}, Connect{session, end},
           Connected{1, end}, Disconnect{session, 1}, Disconnected{}, Fence{session, {1, 2}, 5},
           Fenced{FenceOutcome::clean}, ReadBatch{session, "t", objects, {{1, 2, 3, 0}}},
           BatchDone{states, {ReadStatus::ok}}, OpenQueue{session, "t", objects, {64, 1, 8}, 9}, QueueOpened{states, 9},
           CloseQueue{session, 1}, QueueClosed{}}) {
    seeds.push_back(encode_control(message));
  }
  return seeds;
}

std::vector<ParserEntry> make_parsers() {
  const std::string session(16, 's');
  const PortAddress port{0, Gid::parse("192.0.2.7")};
  const std::string text = to_text_token({DcAddress{port, 5}, {{4096, 16, 7}}});
  const Ticket ticket{Direction::put, session, 3, 9, std::string(16, 'm')};
  const std::string dc = to_ow1_token({DcAddress{port, 5}, {{4096, 16, 7}, {1, 2, 3}}, ticket});
  const std::string rc = to_ow1_token({RcConnection{2}, {{4096, 16, 7}}, ticket});
  const std::string chunked = "Transfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n0\r\nT: v\r\n\r\n";
  const std::string scope = "Credential=id/20260101/r/s3/aws4_request";
  return {
      {"text-token", text_token, {text, text + ":0000000000001000:0000000000000010"}},
      {"ow1-token", ow1_token, {dc, *from_base64(dc.substr(4), Base64::url), *from_base64(rc.substr(4), Base64::url)}},
      {"control", control, control_seeds(session, port)},
      {"reply", reply, {"206\n90\nbytes 10-99/1000"}},
      {"range", range, {"bytes=10-99", "bytes=-5", "bytes=999-"}},
      {"target", target, {"/bucket/a%20b/../c?partNumber=1&uploads&x=a+b"}},
      {"date", date, {"Thu, 01 Jan 2026 00:00:00 GMT", "Thu, 01 Jan 2026 10:20:30 -0000", "20260101T000000Z"}},
      {"signature",
       signature,
       {"AWS4-HMAC-SHA256 " + scope + ", SignedHeaders=host;x-amz-date, Signature=00",
        "/b?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-" + scope +
            "&X-Amz-Date=20260101T000000Z&X-Amz-Expires=9&X-Amz-SignedHeaders=host;x-amz-date&X-Amz-Signature=00"}},
      {"aws-chunked",
       aws_chunked,
       {"3\r\nabc\r\na;chunk-signature=0\r\n0123456789\r\n0\r\nx-amz-checksum-crc32:A\r\n\r\n"}},
      {"xml", xml, {error_document(decline("a <b> &c"))}},
      {"http-request",
       http_message<true>,
       {"PUT /b/k HTTP/1.1\r\nHost: h\r\nContent-Length: 3\r\n\r\nabc", "PUT / HTTP/1.1\r\n" + chunked}},
      {"http-response",
       http_message<false>,
       {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc",
        "HTTP/1.1 200 OK\r\n" + chunked}},
      {"encodings", encodings, {"00ffAb", "QUJDRA==", "Thu, 01 Jan 2026 00:00:00 GMT", "20260101T000000Z"}},
      {"addresses", addresses, {"10.1.0.0/16", "fd00::1/64", "https://[::1]:9000/", "http://host"}},
      {"record", record, {store::encode_description({"key", 3, "etag", {}, {{"a", "b"}}, {1, 2}})}},
      {"adapter",
       adapter,
       {R"({"id":2,"get":{"client":{"endpoint":"e","extensions":["rc"],"part_size":5},"bucket":"b","key":"k",)"
        R"("buffer":{"offset":1,"length":2},"range":{"length":1},"headers":[{"name":"a","value":"b"}]}})",
        R"({"id":3,"read_batch":{"objects":[{"bucket":"b","key":"k"}],"reads":[{"offset":1,"length":2,"at":3}]}})"}},
      {"profile", profile, {"[other]\nregion = a\n[default]\n# note\naws_access_key_id = id\n"}},
      {"list-page",
       list_page,
       {"<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>true</IsTruncated>"
        "<NextContinuationToken>t</NextContinuationToken><Contents><Key>a%20b</Key><Size>1</Size>"
        "<LastModified>2013-05-24T00:00:00.000Z</LastModified></Contents>"
        "<CommonPrefixes><Prefix>c/</Prefix></CommonPrefixes></ListBucketResult>"}},
  };
}

}  // namespace

const std::vector<ParserEntry>& parsers() {
  static const std::vector<ParserEntry> all = make_parsers();
  return all;
}

}  // namespace objwire::test
