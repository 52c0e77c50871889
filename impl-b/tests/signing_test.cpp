// Presigned URLs and signed chunks, with the keys and signatures of the examples in Amazon's S3 API Reference.
#include <doctest/doctest.h>

#include "base/failure.hpp"
#include "protocol/chunked.hpp"

using namespace b;

namespace {

const Credentials example{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
constexpr std::time_t signed_at = 1369353600;

std::string decode(std::string_view body, const char* length = "66560") {
  Request request{.headers = {{{"x-amz-content-sha256", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"},
                               {"x-amz-decoded-content-length", length},
                               {"x-amz-trailer", "x-amz-checksum-crc32c"}}}};
  ChunkDecoder decoder(request, {.signer = {example.secret_key, "20130524T000000Z", "us-east-1"},
                                 .signature = "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e"});
  std::string payload;
  while (!body.empty()) payload += decoder.take(body);
  const Headers trailer = decoder.finish();
  CHECK(trailer.get("x-amz-checksum-crc32c") == "sOO8/Q==");
  return payload;
}

}  // namespace

TEST_CASE("a presigned URL is good for its own request, until it expires") {
  Request request{.method = "GET", .headers = {{{"Host", "examplebucket.s3.amazonaws.com"}}}};
  REQUIRE(request.parse_target(
      "/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400"
      "&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-SignedHeaders=host"
      "&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"));
  CHECK(authenticate(request, example, signed_at + 86400).presigned);
  CHECK_THROWS_AS(authenticate(request, example, signed_at + 86401), S3Error);
  CHECK_THROWS_AS(authenticate(request, example, signed_at - 901), S3Error);
  SUBCASE("another method") { request.method = "DELETE"; }
  SUBCASE("a longer life") { request.query["X-Amz-Expires"] = "86401"; }
  SUBCASE("another header") { request.headers.add("x-amz-meta-a", "b"); }
  CHECK_THROWS_AS(authenticate(request, example, signed_at), S3Error);
}

TEST_CASE("a signature may fold tabs or keep them, and need not list the payload hash") {
  Request request{.method = "GET",
                  .path = "/",
                  .headers = {{{"host", "h"},
                               {"x-amz-date", "20130524T000000Z"},
                               {"x-amz-meta-a", "b \t c"},
                               {"x-amz-content-sha256", "UNSIGNED-PAYLOAD"}}}};
  const Signer signer(example.secret_key, "20130524T000000Z", "us-east-1");
  const auto sign_as = [&](const std::string& value) {
    const std::string names = "host;x-amz-date;x-amz-meta-a";
    const std::string canonical =
        "GET\n/\n\nhost:h\nx-amz-date:20130524T000000Z\nx-amz-meta-a:" + value + "\n\n" + names + "\nUNSIGNED-PAYLOAD";
    request.headers.set("Authorization", "AWS4-HMAC-SHA256 Credential=" + example.access_key + "/" + signer.scope +
                                             ", SignedHeaders=" + names +
                                             ", Signature=" + signer.sign("AWS4-HMAC-SHA256", sha256_hex(canonical)));
  };
  for (const char* value : {"b c", "b \t c"}) {
    sign_as(value);
    CHECK_NOTHROW(authenticate(request, example, signed_at));
  }
  SUBCASE("another value") { sign_as("bc"); }
  SUBCASE("another payload hash") { request.headers.set(payload_hash_header, sha256_hex("")); }
  CHECK_THROWS_AS(authenticate(request, example, signed_at), S3Error);
}

TEST_CASE("signed chunks decode only if they are whole and unchanged") {
  const auto chunk = [](const std::string& line, size_t size) {
    return line + "\r\n" + std::string(size, 'a') + "\r\n";
  };
  std::string body =
      chunk("10000;chunk-signature=b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2", 65536) +
      chunk("400;chunk-signature=1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7", 1024) +
      "0;chunk-signature=2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992\r\n"
      "x-amz-checksum-crc32c:sOO8/Q==\r\n"
      "x-amz-trailer-signature:d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n";
  CHECK(decode(body) == std::string(66560, 'a'));
  CHECK_THROWS_AS(decode(body, "66559"), S3Error);
  CHECK_THROWS_AS(decode(body, "66561"), S3Error);
  SUBCASE("the payload") { body[1000] = 'b'; }
  SUBCASE("the trailer") { body[body.find("sOO8")] = 't'; }
  SUBCASE("no trailer") { body.resize(body.find("x-amz-checksum")); }
  SUBCASE("no last chunk") { body.resize(body.rfind("0;chunk")); }
  SUBCASE("an endless trailer") { body.append(2000, '\n'); }
  CHECK_THROWS_AS(decode(body), S3Error);
}
