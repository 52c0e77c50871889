#include "fuzz/parsers.hpp"

#include <sys/socket.h>

#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/control.hpp"
#include "io/http.hpp"
#include "io/http_tap.hpp"
#include "report/text.hpp"
#include "run/saved/files.hpp"
#include "steps/vector_file.hpp"
#include "vector/config.hpp"
#include "vector/implementations.hpp"
#include "vector/known_failures.hpp"
#include "vector/vector.hpp"
#include "wire/adapter.hpp"
#include "wire/s3.hpp"
#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::test {
namespace {

void hold(bool property, const char* what) {
  if (!property) throw std::logic_error(what);
}

bool text_token(std::string_view input) {
  const wire::ParsedToken parsed = wire::parse_token(input);
  if (parsed.kind == wire::TokenKind::text)
    hold(wire::to_text(*parsed.token) == input, "a text token has one spelling");
  hold(parsed.token || !parsed.problem.empty(), "a refusal has a reason");
  hold(parsed.position.value_or(0) <= input.size(), "the bad character is in the token");
  return parsed.token.has_value();
}

bool ow1_token(std::string_view input) {
  const auto token = wire::parse_token("ow1." + wire::base64url(input)).token;
  if (!token) return false;
  const auto again = wire::parse_token(wire::to_ow1(*token)).token;
  hold(again && wire::to_ow1(*again) == wire::to_ow1(*token), "an ow1 token survives a round trip");
  return true;
}

bool control(std::string_view input) {
  const wire::ParsedMessage parsed = wire::parse_message(trace::Content(std::string(input)));
  if (parsed.kind != wire::MessageKind::valid) return false;
  const trace::Content bytes = wire::encode_message(parsed.body);
  const wire::ParsedMessage again = wire::parse_message(bytes);
  hold(again.kind == wire::MessageKind::valid && wire::encode_message(again.body) == bytes,
       "a message survives a round trip");
  return true;
}

bool encodings(std::string_view input) {
  hold(wire::from_base64(wire::base64(input)) == input, "base64 round trip");
  hold(wire::from_base64url(wire::base64url(input)) == input, "base64url round trip");
  hold(wire::from_hex(wire::hex(input)) == input, "hex round trip");
  hold(wire::percent_decode(wire::percent_encode(input)) == input, "percent round trip");
  hold(wire::percent_decode(input).size() <= input.size(), "decoding never grows");
  hold(wire::printable(input).find_first_of("\x1b\r\n") == std::string::npos, "shown text has no controls");
  try {
    hold(!io::Address::parse_url(input).host.empty(), "a URL has a host");
  } catch (const io::Error&) {
  }
  const auto bytes = wire::from_base64url(input);
  if (bytes) hold(wire::base64url(*bytes) == input, "base64url has one spelling");
  return bytes.has_value();
}

// A connection whose peer has sent `input` and closed.
io::HttpConnection having_received(std::string_view input) {
  int ends[2];
  hold(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "socketpair");
  io::Socket(io::Fd(ends[1])).send(input.substr(0, 32768), io::after(io::Milliseconds(1000)));
  return io::HttpConnection(io::Socket(io::Fd(ends[0])));
}

bool request(std::string_view input) {
  std::optional<trace::Request> read;
  try {
    read = having_received(input).read_request(io::after(io::Milliseconds(1000)));
  } catch (const io::Error&) {
  }
  if (!read) return false;
  const wire::S3Request s3 = wire::classify(*read);
  hold(!s3.is_transfer() || !s3.key.empty(), "a transfer has a key");
  hold(wire::decoded_body(*read).value_or(trace::Content()).size() <= input.size(), "a body never grows");
  hold(wire::parse_completion(read->body).size() <= input.size(), "parts come from the body");
  hold(wire::verify(*read, {"key", "unguessable"}, 0) != wire::Verification::valid, "no signature is forged");
  if (const auto range = wire::parse_range(read->headers.get("range").value_or(""))) {
    const auto span = range->resolve(1000);
    hold(!span || (span->length > 0 && span->offset < 1000 && span->length <= 1000 - span->offset),
         "a range stays inside");
  }
  return true;
}

bool response(std::string_view input) {
  trace::Response read;
  try {
    read = having_received(input).read_response(false, io::after(io::Milliseconds(1000)));
  } catch (const io::Error&) {
    return false;
  }
  const trace::Request get{"GET", "/b/k", {{{"Range", "bytes=10-19"}}}};
  if (wire::outcome_of(read) == wire::Outcome::rdma && !wire::inconsistency(get, 100, read)) {
    hold(wire::count_of(read).value() <= 10 && read.body.empty(), "a consistent success fits its range");
  }
  hold(!wire::typed_error_of(read) || wire::outcome_of(read) != wire::Outcome::rdma, "a success has no typed error");
  hold(!wire::describe_status(read).empty(), "any status can be shown");
  return true;
}

bool adapter_line(std::string_view input) {
  adapter::AnswerT answer;
  try {
    if (input.starts_with("{\"id\":1")) return wire::parse_command(input).id > 0;
    answer = wire::parse_answer(input);
  } catch (const std::invalid_argument&) {
    return false;
  }
  hold(wire::to_line(answer).find('\n') == std::string::npos, "an answer is one line");
  return true;
}

bool vector_file(std::string_view input) {
  try {
    for (const vector::Vector& one : vector::parse("file", input))
      hold(!one.rules.empty() && !one.steps.empty(), "a vector does something");
  } catch (const vector::BrokenVector& error) {
    hold(std::string_view(error.what()).starts_with("file"), "a mistake names its file");
    return false;
  }
  return true;
}

// Whether a hand-written file was taken.
bool takes(const std::function<void()>& parse) {
  try {
    parse();
    return true;
  } catch (const vector::BrokenVector& error) {
    hold(std::string_view(error.what()).starts_with("file"), "a mistake names its file");
    return false;
  }
}

bool config_file(std::string_view input) {
  using enum vector::OptionKind;
  return takes([&] {
    for (const auto& setting :
         vector::parse_config("file", input, {{"slow", flag}, {"seed", single}, {"filter", repeated}}))
      hold(setting.name == "filter" || setting.values.size() == 1, "only a repeated option has several values");
  });
}

bool matrix_file(std::string_view input) {
  return takes([&] {
    for (const auto& server : vector::parse_implementations("file", input).servers)
      hold(server.command.empty() != server.endpoint.empty(), "a server is launched or named");
  });
}

bool known_failures_file(std::string_view input) {
  return takes([&] {
    for (const auto& entry : vector::parse_known_failures("file", input))
      hold(!entry.glob.empty() && !entry.reason.empty(), "a known failure has a glob and a reason");
  });
}

// Up to a "|" it is the client's bytes, and after that the server's.
bool tap(std::string_view input) {
  const auto follow = [&](std::size_t piece) {
    std::string seen;
    std::size_t open = 0;
    io::HttpTap tap({[&](const trace::Request&) { ++open; }, [&] { hold(open > 0, "an answer has a request"); },
                     [&](const io::Tapped& tapped) {
                       hold(open-- > 0, "an exchange ends once");
                       if (tapped.response_is_whole) seen += std::to_string(tapped.response->body.size()) + " ";
                     }});
    const std::size_t middle = std::min(input.find('|'), input.size());
    std::optional<std::string> result;
    try {
      for (std::size_t at = 0; at < middle; at += piece)
        tap.from_client(input.substr(at, std::min(piece, middle - at)));
      for (std::size_t at = middle + 1; at < input.size(); at += piece) tap.from_server(input.substr(at, piece));
      result = seen;
    } catch (const io::Error&) {
    }
    tap.close();
    hold(open == 0, "every exchange ends");
    return result;
  };
  const auto at_once = follow(input.size() + 1);
  const auto in_pieces = follow(3);
  hold(!at_once || !in_pieces || at_once == in_pieces, "how the bytes are split changes nothing");
  return at_once && !at_once->empty();
}

bool shown_text(std::string_view input) {
  const std::string safe = report::clean(input);
  hold(report::clean(safe) == safe, "clean text stays as it is");
  hold(safe.find_first_of(std::string_view("\0\x1b\r\xff", 4)) == std::string::npos, "clean text has no controls");
  hold(report::markup_text(input).find_first_of("<>\"'") == std::string::npos, "text makes no markup");
  hold(report::markdown_text(input).find_first_of("<|`[\n") == std::string::npos, "text makes no Markdown");
  return safe == input;
}

// Whether a saved file was taken. One that is taken must come out the same once it has been saved again.
template <class Parse>
bool takes_saved(std::string_view input, Parse parse) {
  std::string text;
  try {
    text = saved::to_text(parse(input), {});
  } catch (const saved::BadFile& error) {
    hold(std::string_view(error.what()).starts_with("file"), "a mistake names its file");
    return false;
  }
  hold(saved::to_text(parse(text), {}).size() <= text.size(), "a saved file can be read again, and does not grow");
  return true;
}

bool saved_trace(std::string_view input) {
  return takes_saved(input, [](std::string_view text) { return saved::parse_trace("file", text); });
}

bool saved_run(std::string_view input) {
  return takes_saved(input, [](std::string_view text) { return saved::parse_run("file", text); });
}

}  // namespace

const std::vector<Parser>& parsers() {
  static const std::string text = "00007f52ddc00000:00100000:001824d2:0000:002873:1:00000000000000000000ffffc0000207";
  static const std::vector<Parser> all{
      {"text-token", text_token, {text, text + ":00007f52ddc00000:0000000000100000"}},
      {"ow1-token",
       ow1_token,
       {*wire::from_base64url(
           wire::to_ow1(
               {wire::QueuePairAddress{7}, 0, {{1, 2, 3}, {4, 5, 6}}, wire::Direction::get, "0123456789abcdef", 9})
               .substr(4))}},
      {"control",
       control,
       {wire::message_from_json(R"({"body_type": "Hello", "body": {"versions": [1], "agent": "x"}})").str(),
        wire::message_from_json(
            R"({"body_type": "Fence", "body": {"session": "0123456789abcdef", "sequences": [1, 2]}})")
            .str(),
        wire::message_from_json(
            R"({"body_type": "Welcome", "body": {"version": 1, "instance": "i", "session": "0123456789abcdef",
          "features": ["hello"], "limits": {"max_transfer_bytes": 1, "max_segments": 1, "replay_window": 64}}})")
            .str()}},
      {"encodings", encodings, {"aGVsbG8", "http"}},
      {"request",
       request,
       {"GET /b/k%20?partNumber=1 HTTP/1.1\r\nHost: h\r\nRange: bytes=5-2000\r\nx-amz-date: "
        "19700101T000000Z\r\nAuthorization: "
        "AWS4-HMAC-SHA256 Credential=key/19700101/r/s3/aws4_request, SignedHeaders=host, Signature=00\r\n\r\n",
        "PUT /b/k HTTP/1.1\r\nx-amz-content-sha256: STREAMING-X\r\nContent-Length: 13\r\n\r\n3\r\nabc\r\n0\r\n\r\n",
        "POST /b/k?uploadId=1 HTTP/1.1\r\nTransfer-Encoding: "
        "chunked\r\n\r\n27\r\n<Part><PartNumber>1</PartNumber></Part>\r\n0\r\n\r\n"}},
      {"response",
       response,
       {"HTTP/1.1 206 P\r\nx-amz-rdma-reply: 206\r\nx-amz-rdma-bytes-transferred: 10\r\nContent-Range: bytes "
        "10-19/50\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 501 N\r\nx-amz-rdma-reply: 501\r\nx-amz-rdma-error: spent\r\n\r\n<Error><Code>X</Code></Error>"}},
      {"adapter",
       adapter_line,
       {R"({"id":2,"outcome":"completed","bytes":5,"path":"rdma","description":{"capabilities":["path"]}})",
        R"({"id":1,"get":{"client":{"endpoint":"e"},"bucket":"b","key":"k","buffer":{"length":9}}})"}},
      {"vector",
       vector_file,
       {R"([{"id": "range.x", "role": "client", "note": "", "rules": ["INV-1"], "sizes": ["1KiB+1"], "steps": [{"together":
         [{"get": {"range": {"length": 1}}, "times": 2, "faults": [{"request": "stall"}]}]}, {"cancel": "get"}],
         "expect": {"get": {"one_of": ["any"]}}}])"}},
      {"config", config_file, {"# Ours\r\n{\"slow\": true, \"seed\": 7, /* two */ \"filter\": [\"a\", \"b\"]}"}},
      {"matrix",
       matrix_file,
       {R"({"clients": [{"name": "c", "adapter": "a"}], "servers": [{"name": "s", "endpoint": "e", "max-size": "8MiB"}]})"}},
      {"known-failures", known_failures_file, {"\xef\xbb\xbf# Ours\r\ntoken.* not yet\n\nrange.middle: # why\n"}},
      {"tap",
       tap,
       {"HEAD /b/k HTTP/1.1\r\n\r\nPUT /b/k HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\nab|"
        "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: "
        "chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"}},
      {"saved-trace",
       saved_trace,
       {R"({"format":"objwire-trace","version":1,"record":{"trace":{"judge_server":true,"judge_client":true,"served":[
         {"request":{"method":"GET","target":"/b/k","headers":[["x-amz-rdma-token",")" +
        text + R"("]]},"sent":2,"twin":1,
         "answered":6,"response":{"status":200,"headers":[["x-amz-rdma-reply","200"]]},"window":{"segments":[{"length":9}],
         "before":[{"poison":[1,0,9]}],"at_answer":[{"payload":[2,0,8]},{"bytes":{"base64":"/w=="}}]}},{}],
         "accesses":[{"remote":{"length":9},"posted":3,"status":0}],"calls":[{"kind":"put","audit":1}]}}})"}},
      {"saved-run",
       saved_run,
       {R"({"format":"objwire-run","version":1,"vectors":[{"id":"range.x","rules":["OPS-1"]}],"pairings":[{"run":{"options":
         {"role":"pair","seed":7}},"cases":[{"id":"range.x/1","file":"1.json"},{"id":"range.x/2","verdict":"skip"}]}]})"}},
      {"shown-text", shown_text, {"<a href='x'>caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x99\x82</a>\n"}},
  };
  return all;
}

}  // namespace objwire::test
