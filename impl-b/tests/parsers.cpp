#include "parsers.hpp"

#include "base/ini.hpp"
#include "protocol/checksum.hpp"
#include "protocol/chunked.hpp"
#include "protocol/range.hpp"
#include "protocol/ring.hpp"
#include "protocol/token.hpp"
#include "protocol/version.hpp"
#include "test_server.hpp"

namespace b {
namespace {

void expect(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("it is not so that ") + property);
}

bool check_token(const ParsedToken& parsed, std::string (*encode)(const Token&),
                 ParsedToken (*parse)(std::string_view)) {
  if (parsed.kind != TokenKind::valid && parsed.kind != TokenKind::long_form) return false;
  const std::string text = encode(parsed.token);
  const ParsedToken again = parse(text);
  expect(again.kind == TokenKind::valid && encode(again.token) == text, "a token survives encoding");
  for (const auto& [address, length, rkey] : parsed.token.segments)
    expect(length == 0 || address + (length - 1) >= address, "no segment wraps");
  if (const uint64_t size = parsed.token.size())
    expect(parsed.token.locate(size - 1, 2).length == 1, "an operation ends with the window");
  return true;
}

/// A header's value, or the FlatBuffer in an ow1 token.
bool check_tokens(std::string_view input) {
  const bool text = check_token(parse_text_token(input), encode_text_token, parse_text_token);
  const std::string ow1 = is_ow1(input) ? std::string(input) : "ow1." + to_base64(input, Base64::url);
  return check_token(parse_ow1_token(ow1), encode_ow1_token, parse_ow1_token) || text;
}

/// Has the object /bucket/key, and an upload to it whose one part is the same.
struct StockedServer : TestServer {
  StockedServer() {
    send("PUT", "/bucket");
    send("PUT", "/bucket/key", "0123456789");
    upload = xml_select(body_of(send("POST", "/bucket/key?uploads")), "//UploadId").at(0);
    send("PUT", "/bucket/key?partNumber=1&uploadId=" + upload, "0123456789");
  }
  /// Whether it is a success.
  bool judge(const Response& response) {
    expect(response.status != 500, "bad input is not an internal error");
    expect(body_of(response).size() == response.length && response.body->at_end(), "a body has its stated length");
    for (const auto& [name, value] : response.headers.fields) expect(is_header(name, value), "headers are valid");
    expect(response.ok() || read("/bucket/key") == "0123456789", "a refused request changes nothing");
    return response.ok();
  }
  std::string upload;
};

/// Serves a batch's reads as far as its store, for a window of 100 bytes. A ring's entries hold the same reads.
void check_reads(const control::ReadBatchT& batch) {
  static StockedServer server;
  const Fetch fetch = [](const Request& request) { return server.send(request, ""); };
  std::vector<ObjectState> states;
  for (const auto& name : batch.objects) {
    states.push_back(look_up(fetch, *name));
    expect(states.back().status != 500, "a bad name is not an internal error");
    expect(!is_readable(states.back()) || (name->bucket == "bucket" && name->key == "key"), "an object has one name");
  }
  for (const Read& read : batch.reads) {
    if (judge(read, states, 100) != ReadStatus::ok) continue;
    expect(read.at() < 100 && read.length() <= 100 - read.at(), "a good read stays within the window");
    std::string bytes(read.length(), '\0');
    const auto status = read_version(fetch, *batch.objects[read.object()], states[read.object()], read.offset(), bytes);
    expect(status == ReadStatus::ok && bytes == std::string_view("0123456789").substr(read.offset(), read.length()),
           "a good read gets its bytes");
  }
}

bool check_control(std::string_view input) {
  static TestServer server;
  const Response answer = server.send("POST", std::string(control_path), input);
  expect(input.size() > max_control_bytes || parse_message(body_of(answer)).kind == MessageKind::valid,
         "a server's answer is valid");
  const ParsedMessage message = parse_message(input);
  if (message.kind != MessageKind::valid) return false;
  if (const auto* batch = message.body.AsReadBatch()) check_reads(*batch);
  if (const auto* open = message.body.AsOpenQueue()) {
    const uint64_t address = open->ring->address;
    expect(address + (RingLayout{open->ring->entries}.completion(UINT64_MAX) + 7) > address, "no ring wraps");
  }
  const std::string bytes = encode_body(message.body);
  if (bytes.size() > max_control_bytes) return true;  // The input's objects shared their strings.
  const ParsedMessage again = parse_message(bytes);
  expect(again.kind == MessageKind::valid && encode_body(again.body) == bytes, "a message survives encoding");
  return true;
}

/// The payload, or none if it is refused.
std::optional<std::string> decode_chunks(Request request, std::string_view body, size_t stride) try {
  ChunkDecoder decoder(request, {.signer = {"secret", "", ""}});
  std::string payload;
  for (; !body.empty(); body.remove_prefix(std::min(stride, body.size()))) {
    for (auto piece = body.substr(0, stride); !piece.empty();) payload += decoder.take(piece);
  }
  decoder.finish();
  expect(payload.size() == request.length, "a payload has its stated length");
  return payload;
} catch (const S3Error&) {
  return std::nullopt;
}

/// What a client makes of a response that has the request's own headers.
void check_reply(const Request& request) {
  for (const int status : {200, 206, 501}) {
    const Response response{status, request.headers};
    expect(bytes_moved(request, 100, response, false).value_or(0) <= 100, "a count fits the window");
    expect(!typed_error_of(response) || outcome_of(response) != Outcome::rdma, "a success is no typed error");
  }
  const auto range = Range::parse(request.headers.get("range").value_or(""));
  if (const auto selected = range ? range->select(100) : std::nullopt)
    expect(ContentRange::parse(selected->text()).has_value(), "a range selects bytes that exist");
}

/// "METHOD TARGET", a line for each header, an empty line, and the body. The rest of HTTP is the libraries' work.
bool check_http(std::string_view input) {
  const size_t end = input.find("\n\n");
  const auto lines = split(input.substr(0, end), '\n');
  const auto words = split(lines[0], ' ');
  const std::string_view body = end == input.npos ? "" : input.substr(end + 2);
  Request request{.method = std::string(words[0])}, again;
  if (words.size() != 2 || !request.parse_target(words[1])) return false;
  expect(again.parse_target(percent_encode(request.path, true) + "?" + request.encoded_query()) &&
             again.path == request.path && again.query == request.query,
         "a target survives encoding");
  for (const auto line : std::span(lines).subspan(1)) {
    const size_t colon = line.find(':');
    if (colon == line.npos || !is_header(line.substr(0, colon), line.substr(colon + 1))) return false;
    request.headers.add(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  check_reply(request);
  expect(decode_chunks(request, body, 1) == decode_chunks(request, body, 4096), "it does not matter how a body is cut");

  StockedServer server;
  expect(server.answer(request, body).status / 100 == 4, "a request with no true signature is refused");
  if (request.parameter("uploadId") == "U") request.query["uploadId"] = server.upload;
  return server.judge(server.send(request, body));
}

bool check_xml(std::string_view input) {
  if (input.find('\0') == input.npos) {
    const auto texts = xml_select(xml_element("Key", input), "/Key");
    expect(texts.size() == 1 && texts[0] == input, "any text survives escaping");
  }
  expect(failure_from(400, input).status == 400, "an error keeps its status");
  StockedServer server;
  server.judge(server.send("PUT", "/other", input));
  return server.judge(server.send("POST", "/bucket/key?uploadId=" + server.upload, input)) ||
         server.judge(server.send("POST", "/bucket?delete", input));
}

/// A checksum's value, and on further lines the ETag and the checksum's type.
bool check_checksum(std::string_view input) try {
  const auto lines = split(input, '\n');
  Headers headers = header("x-amz-checksum-crc32", lines[0]);
  if (lines.size() > 1) headers.add("ETag", lines[1]);
  if (lines.size() > 2) headers.add(checksum_type_header, lines[2]);
  const auto stored = StoredChecksum::parse(headers);
  if (!stored) return false;
  expect(stored->digest.size() == 4 && lines[0].starts_with(to_base64(stored->digest)), "a digest is the header's");
  expect(stored->parts <= max_parts, "an object has at most 10,000 parts");
  return true;
} catch (const Failure&) {
  return false;
}

bool check_ini(std::string_view input) try {
  for (const auto& [name, value] : read_ini_section(std::string(input), std::string(60, 'p')))
    expect(name == lower(name), "a name is in lower case");
  const IniSection section = read_ini_section(std::string(input), "default");
  for (const auto& [name, value] : section)
    expect(value.find('\n') == value.npos && input.find(value) != input.npos, "a value is a part of one line");
  return !section.empty();
} catch (const Failure&) {
  return false;
}

/// A request's target. True if it has a query.
bool check_log(std::string_view input) {
  const std::string text(input);
  std::string line = http::LogEntry{.method = text, .target = text, .request_id = text, .note = text}.line();
  line.pop_back();
  expect(std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; }), "an entry is one line of ASCII");
  expect(std::ranges::count(line, '"') == 10, "no field ends early");
  const std::string secret = random_name();
  line = http::LogEntry{.target = text + "?X-Amz-Signature=" + secret}.line();
  expect(line.find(secret) == line.npos, "no parameter's value is logged");
  return input.find('?') != input.npos;
}

std::vector<std::string> token_examples() {
  Token token{
      .target = QueuePairAddress{{}, 7}, .segments = {{4096, 100, 9}}, .session = std::string(16, 's'), .sequence = 1};
  const std::string text = encode_text_token(token), over_dc = encode_ow1_token(token);
  token.target.reset();
  token.connection = 1;
  token.segments.push_back({UINT64_MAX, 1, 2});
  token.content_md5 = digest_of("md5", "");
  const auto raw = [](const std::string& ow1) { return from_base64(ow1.substr(4), Base64::url).value(); };
  return {text, text + ":0000000000001000:0000000000000064", over_dc, raw(over_dc), raw(encode_ow1_token(token))};
}

std::vector<std::string> control_examples() {
  const std::string session(16, 's');
  TestServer server;
  const std::string hello = encode_message(control::HelloT{.versions = {1, 2}, .agent = "agent"});
  control::ConnectT connect;
  connect.session = session;
  connect.queue_pair = to_wire({{}, 7});
  connect.mtu = 1024;
  connect.read_depth = 1;
  control::ConnectedT connected;
  connected.connection = 1;
  connected.queue_pair = to_wire({{}, 7});
  connected.mtu = 1024;
  connected.read_depth = 1;
  std::string welcome = body_of(server.send("POST", std::string(control_path), hello));
  const std::string issued = parse_message(welcome).body.AsWelcome()->session;
  welcome.replace(welcome.find(issued), issued.size(), issued.size(), 's');  // So that a seed says everything.
  const std::vector<ObjectName> names = {{.bucket = "bucket", .key = "key", .version_id = "null", .if_match = "*"},
                                         {.bucket = "bucket", .key = "other"}};
  const std::vector<ObjectState> states = {{.status = 200, .size = 10, .etag = "\"e\""}, {.status = 404}};
  control::ReadBatchT batch;
  control::BatchDoneT done;
  control::OpenQueueT open;
  control::QueueOpenedT opened;
  batch.session = open.session = session;
  batch.objects = to_wire(names);
  batch.reads = {{2, 92, 8, 0}, {0, 0, 1, 1}};
  done.objects = to_wire(states);
  done.statuses = {ReadStatus::ok, ReadStatus::no_object};
  open.objects = to_wire(names);
  open.ring = std::make_unique<control::RingT>(control::RingT{.address = UINT64_MAX - 511, .rkey = 1, .entries = 8});
  opened.objects = to_wire(states);
  open.lifetime_ms = opened.lifetime_ms = 1;
  return {hello,
          encode_message(std::move(batch)),
          encode_message(std::move(done)),
          encode_message(std::move(open)),
          encode_message(std::move(opened)),
          encode_message(control::CloseQueueT{.session = session, .sequence = 1}),
          encode_message(control::QueueClosedT{}),
          welcome,
          encode_message(std::move(connect)),
          encode_message(std::move(connected)),
          encode_message(control::DisconnectT{.session = session, .connection = 1}),
          encode_message(control::FenceT{.session = session, .sequences = {1, 2}, .wait_ms = 5}),
          encode_message(control::FencedT{.outcome = FenceOutcome::clean}),
          encode_message(control::ErrorT{.code = ErrorCode::busy, .message = "message"})};
}

const std::vector<std::string> http_examples = {
    "GET /bucket/key?response-expires=0\nRange: bytes=1-5\nIf-None-Match: \"a\", b",
    ("GET /bucket/key?partNumber=1\nIf-Modified-Since: Fri, 24 May 2013 00:00:00 GMT\nx-amz-rdma-error: spent\n"
     "x-amz-rdma-reply: 206\nx-amz-rdma-bytes-transferred: 5"),
    "GET /bucket?list-type=2&prefix=k&delimiter=e&max-keys=1&encoding-type=url&continuation-token=61&start-after=a+b",
    "GET /bucket/key?uploadId=U&max-parts=1&part-number-marker=0",
    "PUT /bucket/%E6%97%A5?x-amz-meta-a=b\nContent-MD5: kAFQmDzST7DWlj99KOF/cg==\n\nabc",
    ("PUT /bucket/key\nx-amz-content-sha256: STREAMING-UNSIGNED-PAYLOAD-TRAILER\nContent-Encoding: aws-chunked\n"
     "x-amz-decoded-content-length: 3\nx-amz-trailer: x-amz-checksum-crc32\n\n"
     "1\r\na\r\n2;chunk-signature=0\r\nbc\r\n0\r\nx-amz-checksum-crc32:NSRBwg==\r\n\r\n"),
    ("DELETE /bucket/key\nx-amz-date: 20130524T000000Z\n"
     "Authorization: AWS4-HMAC-SHA256 Credential=key/20130524/r/s3/aws4_request, SignedHeaders=x-amz-date, "
     "Signature=0"),
    ("HEAD /bucket/key?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=key/20130524/r/s3/aws4_request"
     "&X-Amz-Date=20130524T000000Z&X-Amz-Expires=60&X-Amz-SignedHeaders=host&X-Amz-Signature=0"),
};

const std::vector<std::string> xml_examples = {
    "<?xml version=\"1.0\"?><Delete xmlns=\"x\"><Quiet>true</Quiet><Object><Key>k&#101;y</Key></Object>"
    "<Object><Key><![CDATA[a]]>&amp;</Key><VersionId>null</VersionId></Object></Delete>",
    "<CompleteMultipartUpload> <Part><PartNumber>1</PartNumber><ChecksumCRC32/>"
    "<ETag>&quot;781e5e245d69b566979b86e28d23f2c7&quot;</ETag></Part></CompleteMultipartUpload>",
};

}  // namespace

const ParserEntry& parser_entry(const std::string& name) {
  static const std::map<std::string, ParserEntry> entries = {
      {"tokens", {check_tokens, token_examples()}},
      {"control", {check_control, control_examples()}},
      {"http", {check_http, http_examples}},
      {"xml", {check_xml, xml_examples}},
      {"checksum", {check_checksum, {"NSRBwg==", "NSRBwg==-12\n\"a-12\"\nCOMPOSITE", "NSRBwg==\n\"a-2\""}}},
      {"ini",
       {check_ini,
        {"\xef\xbb\xbf[default]\r\n  a: b\r\n# c\r\n", "[" + std::string(60, 'p') + "]\nA=1\n[default]\nb = c;d"}}},
      {"log", {check_log, {"/bucket/key?uploads&a=b%3D", "/\"\r\n\x1b\\?x"}}}};
  return entries.at(name);
}

}  // namespace b
