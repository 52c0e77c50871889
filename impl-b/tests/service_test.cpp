// A server with no RDMA device, as a gateway in front of another.
#include <doctest/doctest.h>

#include "protocol/chunked.hpp"
#include "protocol/token.hpp"
#include "test_server.hpp"

using namespace b;

namespace {

struct Gateway {
  Gateway() { REQUIRE(gateway.send("PUT", "/bucket").ok()); }

  Response put_chunked(const std::string& payload, std::string_view digested) {
    Request request{"PUT", "/bucket/key", {}, header(trailer_header, "x-amz-checksum-crc32"), payload.size()};
    request.headers.add("Content-Encoding", "gzip");
    ChunkEncoder encoder(request);
    const auto trailer = header("x-amz-checksum-crc32", to_base64(digest_of("crc32", digested)));
    return gateway.send(request, encoder.encode(payload) + encoder.finish(trailer));
  }

  ListeningServer upstream;
  TestServer gateway{make_upstream_store(upstream.url(), test_credentials)};
};

/// Like a store that knows no sub-resources.
struct IgnoresQueries : Handler {
  explicit IgnoresQueries(Store& inner) : store(inner) {}
  std::unique_ptr<Exchange> begin(Request request) override {
    request.query.clear();
    return store.begin(std::move(request));
  }
  Store& store;
};

}  // namespace

TEST_CASE_FIXTURE(Gateway, "a gateway lets no doubtful PUT reach the upstream's object") {
  REQUIRE(gateway.send("PUT", "/bucket/key", "old", header("x-amz-meta-a", "b")).ok());

  SUBCASE("abandoned after its last byte, with no checksum for the upstream to catch") {
    Request request{
        .method = "PUT", .path = "/bucket/key", .headers = header(payload_hash_header, unsigned_payload), .length = 3};
    const auto exchange = gateway.instance.store->begin(request);
    CHECK(exchange->write("new"));
    REQUIRE(eventually([&] { return upstream.requests.running() == 1; }));
  }
  SUBCASE("a wrong checksum") {
    CHECK(gateway.send("PUT", "/bucket/key", "new", header("x-amz-checksum-crc32", "AAAAAA==")).status == 400);
  }
  SUBCASE("a wrong checksum in a trailer") { CHECK(put_chunked("new", "other").status == 400); }
  SUBCASE("a token that it cannot use") {
    CHECK(gateway.send("PUT", "/bucket/key", "", header(token_header, "zz9.AAEC")).status == 501);
  }
  SUBCASE("a guard whose token was stripped") {
    CHECK(gateway.send("PUT", "/bucket/key", "", header("Content-MD5", put_guard)).status == 400);
  }
  SUBCASE("a failed condition") {
    CHECK(gateway.send("PUT", "/bucket/key", "new", header("If-None-Match", "*")).status == 412);
  }
  // Nobody waits for the answer to an abandoned request, so the upstream may still be at work on it.
  REQUIRE(eventually([&] { return upstream.requests.running() == 0; }));
  CHECK(upstream.read("/bucket/key") == "old");
  CHECK(gateway.send("HEAD", "/bucket/key").headers.get("x-amz-meta-a") == "b");
}

TEST_CASE("a token PUT with a parameter that the upstream ignores does not empty the object") {
  const auto store = make_memory_store(1 << 20);
  IgnoresQueries upstream(*store);
  const http::Socket socket("127.0.0.1:0");
  const http::Listener listener(socket, upstream, error_page);
  TestServer gateway(make_upstream_store("http://127.0.0.1:" + socket.port(), test_credentials));
  REQUIRE(gateway.send("PUT", "/bucket").ok());
  REQUIRE(gateway.send("PUT", "/bucket/key", "old").ok());
  const auto token = header(token_header, encode_text_token({.target = QueuePairAddress{}, .segments = {{0, 3, 1}}}));

  for (const std::string query : {"foo=1", "tagging", "torrent", "select", "partNumber=1&foo", "x-amz-foo=1"}) {
    CAPTURE(query);
    CHECK(outcome_of(gateway.send("PUT", "/bucket/key?" + query, "", token)) == Outcome::declined);
    CHECK(gateway.read("/bucket/key") == "old");
  }
  // Any other request for a sub-resource goes on as if it had no token (OPS-2).
  CHECK(outcome_of(gateway.send("GET", "/bucket/key?foo=1", "", token)) == Outcome::ignored);
  CHECK(outcome_of(gateway.send("PUT", "/bucket/key?foo=1", "new", token)) == Outcome::ignored);
  CHECK(gateway.read("/bucket/key") == "new");
}

TEST_CASE_FIXTURE(Gateway, "a checksum in a trailer reaches the upstream, and the coding is not stored") {
  for (const size_t size : {0, 1, 65536, 65537, 200'000}) {
    CAPTURE(size);
    const std::string payload(size, 'x');
    REQUIRE(put_chunked(payload, payload).ok());
    const Response stored = upstream.send("GET", "/bucket/key", "", header("x-amz-checksum-mode", "ENABLED"));
    CHECK(body_of(stored) == payload);
    CHECK(stored.headers.get("x-amz-checksum-crc32") == to_base64(digest_of("crc32", payload)));
    CHECK(stored.headers.get("content-encoding") == "gzip");
  }
}

TEST_CASE_FIXTURE(Gateway, "any legal key names an object of its own") {
  std::vector<std::string> keys = {".",    "..",  "../a", "/",   "//",  "a",   "a/",     "a/b", "a//b",   "a/../b",
                                   "a/./", "a b", "a+b",  "%2F", "?#&", "<&>", "\r\n\t", " ",   "日本語", "\U0001f600"};
  keys.emplace_back(1024, 'k');
  std::ranges::sort(keys);
  const auto path = [](const std::string& key) { return "/bucket/" + percent_encode(key, true); };
  std::string list;
  for (const auto& key : keys) {
    REQUIRE(gateway.send("PUT", path(key), key).ok());
    list += "<Object>" + xml_element("Key", key) + "</Object>";
  }
  for (const auto& key : keys) CHECK(gateway.read(path(key)) == key);
  CHECK(xml_select(gateway.read("/bucket"), "//Key") == keys);
  auto encoded = xml_select(gateway.read("/bucket?list-type=2&encoding-type=url"), "//Key");
  for (auto& key : encoded) key = percent_decode(key).value();
  CHECK(encoded == keys);

  CHECK(gateway.send("PUT", path(std::string(1025, 'k'))).status == 400);
  for (const char* key : {"%FF", "%C0%80", "%ED%A0%80", "%E6%97"})
    CHECK(gateway.send("PUT", std::string("/bucket/") + key).status == 400);
  CHECK(xml_select(body_of(gateway.send("POST", "/bucket?delete", "<Delete>" + list + "</Delete>")), "//Key") == keys);
  CHECK(gateway.send("DELETE", "/bucket").status == 204);
}

TEST_CASE("a presigned URL does what it says, and no more") {
  TestServer server;
  REQUIRE(server.send("PUT", "/bucket").ok());
  const auto presigned = [&](const char* method, const char* target, Headers headers = {}, std::string_view body = "") {
    Request request{.method = method, .headers = std::move(headers), .length = body.size()};
    REQUIRE(request.parse_target(target));
    Request dated;
    sign(dated, test_credentials, std::time(nullptr));
    const Signer signer("secret", *dated.headers.get("x-amz-date"), "us-east-1");
    const bool hashed = request.headers.has(payload_hash_header);
    request.query.insert({{"X-Amz-Algorithm", "AWS4-HMAC-SHA256"},
                          {"X-Amz-Credential", "key/" + signer.scope},
                          {"X-Amz-Date", signer.date},
                          {"X-Amz-Expires", "600"},
                          {"X-Amz-SignedHeaders", hashed ? "host;x-amz-content-sha256" : "host"}});
    const auto names = hashed ? SignedNames{"host", "x-amz-content-sha256"} : SignedNames{"host"};
    request.query["X-Amz-Signature"] = signer.sign("AWS4-HMAC-SHA256", sha256_hex(canonical_request(request, names)));
    return server.answer(request, body);
  };
  CHECK(presigned("PUT", "/bucket/key?x-amz-meta-a=b", {}, "old").ok());
  CHECK(presigned("PUT", "/bucket/key?X-Amz-Tagging=a").status == 501);
  CHECK(presigned("PUT", "/bucket/key?x-amz-meta-a=%0D%0Ab:c").status == 400);
  CHECK(presigned("PUT", "/bucket/key", header(token_header, "zz9.AAEC")).status == 403);  // AUTH-2
  const std::string hello = encode_message(control::HelloT{.versions = {1}});
  CHECK(presigned("POST", "/.objwire/1", header(payload_hash_header, sha256_hex(hello)), hello).status == 403);

  const Response response = presigned("GET", "/bucket/key?response-content-type=a/b");
  CHECK(body_of(response) == "old");
  CHECK(response.headers.get("content-type") == "a/b");
  CHECK(response.headers.get("x-amz-meta-a") == "b");
}

TEST_CASE("a control message that is too long is refused before its body comes") {
  TestServer server;
  Request request{"POST", std::string(control_path), {}, header(payload_hash_header, "0"), max_control_bytes + 1};
  sign(request, test_credentials, std::time(nullptr));
  CHECK_THROWS_WITH(server.service.begin(request), "The body is too long for this request.");
}
