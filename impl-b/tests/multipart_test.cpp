// Multipart uploads in the memory store.
#include "uploading.hpp"

using namespace b;
using Texts = std::vector<std::string>;

namespace {

struct UploadServer : TestServer {
  UploadServer() : TestServer(make_memory_store(100'000)) { REQUIRE(send("PUT", "/bucket").ok()); }
};

}  // namespace

TEST_CASE_FIXTURE(UploadServer, "every answer about an upload has its checksum") {
  const std::string first(1000, 'a'), second = "tail";
  for (const auto& kind : {std::pair{"crc32", "COMPOSITE"},
                           {"crc32c", "COMPOSITE"},
                           {"sha1", "COMPOSITE"},
                           {"sha256", "COMPOSITE"},
                           {"crc32", "FULL_OBJECT"},
                           {"crc32c", "FULL_OBJECT"},
                           {"crc64nvme", "FULL_OBJECT"}}) {
    const std::string name = kind.first, type = kind.second, element = "//Checksum" + upper(name);
    INFO(name, " ", type);
    TestUpload upload(*this, name, type);
    CHECK(upload.created.headers.get(checksum_algorithm_header) == upper(name));
    CHECK(upload.created.headers.get(checksum_type_header) == type);
    upload.add(1, first);
    upload.add(2, second);
    CHECK(xml_select(read(upload.target), ("//ChecksumType | " + element).c_str()) ==
          Texts{type, upload.checksum(first), upload.checksum(second)});

    const std::string expected = type == "COMPOSITE"
                                     ? upload.checksum(digest_of(name, first) + digest_of(name, second)) + "-2"
                                     : upload.checksum(first + second);
    CHECK(xml_select(body_of(upload.complete()), (element + " | //ChecksumType").c_str()) == Texts{expected, type});
    const Headers mode = header(checksum_mode_header, "ENABLED");
    for (const char* method : {"GET", "HEAD"}) {
      const Headers whole = send(method, "/bucket/key", "", mode).headers;
      CHECK(whole.get(checksum_header(name)) == expected);
      CHECK(whole.get(checksum_type_header) == type);
      CHECK(send(method, "/bucket/key?partNumber=2", "", mode).headers.get(checksum_header(name)) ==
            upload.checksum(second));
      CHECK(!send(method, "/bucket/key").headers.has(checksum_header(name)));
    }
  }
}

TEST_CASE_FIXTURE(UploadServer, "an upload completes only with the checksums of its parts") {
  TestUpload upload(*this, "crc32", "");
  upload.add(1, "part");
  const std::string name = "x-amz-checksum-crc32", sum = upload.checksum("part"), good = upload.list;
  upload.list.replace(good.find(sum), sum.size(), "AAAAAA==");
  CHECK(upload.complete(header(name, sum)).status == 400);
  upload.list = good;
  CHECK(upload.complete(header(name, "AAAAAA==")).status == 400);
  SUBCASE("of the bytes") { CHECK(upload.complete(header(name, sum)).ok()); }
  SUBCASE("of the checksums") { CHECK(upload.complete(header(name, upload.checksum(*from_base64(sum)) + "-1")).ok()); }
  CHECK(read("/bucket/key") == "part");
}

TEST_CASE_FIXTURE(UploadServer, "a composite checksum needs consecutive parts of one kind") {
  for (const std::string type : {"COMPOSITE", "FULL_OBJECT", ""}) {
    TestUpload upload(*this, "crc32", type);
    upload.add(1, "a");
    upload.add(3, "c");
    const Headers other = header("x-amz-checksum-sha1", to_base64(digest_of("sha1", "")));
    CHECK(send("PUT", upload.target + "&partNumber=4", "", other).status == (type.empty() ? 200 : 400));
    CHECK(upload.complete().status == (type == "COMPOSITE" ? 400 : 200));
  }
  CHECK(send("POST", "/bucket/key?uploads", "", header(checksum_type_header, "COMPOSITE")).status == 400);
}

TEST_CASE_FIXTURE(UploadServer, "a repeated Complete gets the same result, and changes nothing") {
  TestUpload upload(*this, "crc32c", "COMPOSITE");
  upload.add(1, "a");
  const std::string shorter = upload.list;
  upload.add(2, "b");
  const Headers if_new = header("If-None-Match", "*");
  const Response first = upload.complete(if_new), second = upload.complete(if_new);
  CHECK(first.status == 200);
  CHECK(second.status == 200);
  CHECK(body_of(first) == body_of(second));
  SUBCASE("but not with other parts") { upload.list = shorter; }
  SUBCASE("but not once the object is replaced") { REQUIRE(send("PUT", "/bucket/key", "ab").ok()); }
  CHECK(upload.complete().status == 404);
  CHECK(read("/bucket/key") == "ab");
}

TEST_CASE_FIXTURE(UploadServer, "an ETag is the payload's MD5, or has a hyphen") {
  CHECK(send("PUT", "/bucket/key", "a").headers.get("etag") == '"' + to_hex(digest_of("md5", "a")) + '"');
  TestUpload upload(*this, "crc32", "");
  upload.add(1, "a");
  REQUIRE(upload.complete().ok());
  CHECK(send("HEAD", "/bucket/key").headers.get("etag").value().ends_with("-1\""));
}

TEST_CASE_FIXTURE(UploadServer, "an idle upload expires and frees its memory, and an active one stays") {
  const std::string large(60'000, 'x');
  TestUpload active(*this, "crc32", ""), idle(*this, "crc32", "");
  idle.add(1, large);
  CHECK(send("PUT", "/bucket/other", large).status == 507);
  const auto cutoff = Clock::now();
  active.add(1, "a");
  instance.store->expire_uploads(cutoff);
  CHECK(idle.complete().status == 404);
  CHECK(active.complete().ok());
  CHECK(send("PUT", "/bucket/other", large).ok());
}
