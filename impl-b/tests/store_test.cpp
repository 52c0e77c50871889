// Plain S3 in the memory store.
#include <doctest/doctest.h>

#include "test_server.hpp"

using namespace b;
using Names = std::vector<std::string>;

namespace {

struct WithBucket : TestServer {
  WithBucket() : TestServer(make_memory_store(100'000)) { REQUIRE(send("PUT", "/bucket").ok()); }
};

}  // namespace

TEST_CASE_FIXTURE(WithBucket, "the memory store keeps to its cap, and reuses what is deleted") {
  const std::string large(60'000, 'x');
  CHECK(send("PUT", "/bucket/a", large).status == 200);
  CHECK(send("PUT", "/bucket/b", large).status == 507);
  CHECK(
      send("POST", "/bucket?delete", "<Delete><Object><Key>a</Key></Object></Delete>" + std::string(60'000, ' ')).ok());
  CHECK(send("PUT", "/bucket/b", large).status == 200);
  CHECK(send("POST", "/bucket?delete", std::string((4 << 20) + 1, ' ')).status == 400);
}

TEST_CASE_FIXTURE(WithBucket, "a listing groups keys, and goes on where it stopped") {
  for (const std::string key : {"a", "a/1", "a/2", "b/c/1", "c"}) REQUIRE(send("PUT", "/bucket/" + key).ok());
  const auto pages = [&](const std::string& target, const char* next) {
    Names names, from = {""};
    while (!from.empty() && names.size() < 10) {
      const std::string page = read(target + from[0]);
      names.push_back(xml_select(page, "//CommonPrefixes/Prefix | //Key").at(0));
      from = xml_select(page, next);
    }
    return names;
  };
  const Names all = {"a", "a/", "b/", "c"};
  CHECK(pages("/bucket?list-type=2&delimiter=/&max-keys=1&continuation-token=", "//NextContinuationToken") == all);
  CHECK(pages("/bucket/?delimiter=/&max-keys=1&marker=", "//NextMarker") == all);
  CHECK(xml_select(read("/bucket?list-type=2&prefix=a/&start-after=a/1"), "//Key") == Names{"a/2"});
  CHECK(send("GET", "/bucket?max-keys=-1").status == 400);
  CHECK(xml_select(read("/"), "//Bucket/Name") == Names{"bucket"});
  CHECK(xml_select(read("/bucket?location"), "/LocationConstraint") == Names{""});
}

TEST_CASE_FIXTURE(WithBucket, "what the store lacks is refused, and changes nothing") {
  REQUIRE(send("PUT", "/bucket/key", "old", {{{"x-amz-acl", "private"}, {"x-amz-storage-class", "STANDARD"}}}).ok());
  for (const std::string name :
       {"x-amz-server-side-encryption", "x-amz-server-side-encryption-customer-key", "x-amz-tagging", "x-amz-acl",
        "x-amz-grant-read", "x-amz-object-lock-mode", "x-amz-storage-class", "x-amz-copy-source", "If-Unmodified-Since",
        "x-amz-write-offset-bytes", "x-amz-checksum-sha512", "Content-Range"}) {
    CAPTURE(name);
    CHECK(send("PUT", "/bucket/key", "new", header(name, "1")).status == 501);
    CHECK(send("POST", "/bucket/key?uploads", "", header(name, "1")).status == 501);
  }
  for (const char* target : {"/bucket/key?acl", "/bucket/key?foo=1", "/bucket/key?partNumber=1", "/bucket?policy"}) {
    CHECK(send("PUT", target).status == 501);
    CHECK(send("DELETE", target).status == 501);
  }
  CHECK(send("GET", "/bucket?versions").status == 501);
  CHECK(send("DELETE", "/bucket/key", "", header("If-Match", "other")).status == 501);
  CHECK(send("PUT", "/locked", "", header("x-amz-bucket-object-lock-enabled", "true")).status == 501);
  const auto remove = [&](const std::string& entry) {
    return send("POST", "/bucket?delete", "<Delete><Object>" + entry + "</Object></Delete>").status;
  };
  CHECK(remove("<Key>key</Key><ETag>other</ETag>") == 501);
  CHECK(remove("<Key>key</Key><VersionId>1</VersionId>") == 501);
  CHECK(remove("<Key>key&#0;other</Key>") == 400);
  CHECK(remove("<Key>key<![CDATA[other]]></Key>") == 200);
  CHECK(read("/bucket/key") == "old");
}

TEST_CASE_FIXTURE(WithBucket, "a bucket has a name that S3 allows, and its owner can make it again") {
  for (const std::string name : {"ab", "Abc", "a_b", "-ab", "ab-", "ab.", "a..b", "a.-b", "a-.b", "10.0.0.1", "xn--a"})
    CHECK_MESSAGE(send("PUT", "/" + name).status == 400, name);
  for (const std::string name : {"a.b-c", "1.2.3", "a--b"}) CHECK_MESSAGE(send("PUT", "/" + name).ok(), name);
  REQUIRE(send("PUT", "/bucket/key", "old").ok());
  CHECK(send("PUT", "/bucket").status == 200);
  const std::string elsewhere = "<LocationConstraint>eu-west-1</LocationConstraint>";
  CHECK(send("PUT", "/bucket", "<CreateBucketConfiguration>" + elsewhere + "</CreateBucketConfiguration>").status ==
        409);
  CHECK(read("/bucket/key") == "old");
}

TEST_CASE_FIXTURE(WithBucket, "If-Match on a missing key is a 404, whose body has the request's id") {
  const Response response = send("PUT", "/bucket/key", "new", header("If-Match", "*"));
  CHECK(response.status == 404);
  CHECK(xml_select(body_of(response), "/Error/RequestId") == Names{response.headers.get(request_id_header).value()});
}

TEST_CASE_FIXTURE(WithBucket, "an object does not keep the coding aws-chunked") {
  REQUIRE(send("PUT", "/bucket/key", "", header("Content-Encoding", "aws-chunked, gzip")).ok());
  CHECK(send("HEAD", "/bucket/key").headers.get("content-encoding") == "gzip");
}

TEST_CASE_FIXTURE(WithBucket, "a listing echoes its parameters") {
  REQUIRE(send("PUT", "/bucket/key").ok());
  CHECK(xml_select(read("/bucket?delimiter="), "//Marker | //Delimiter | //Owner/ID") == Names{"", "objwire-b"});
  CHECK(xml_select(read("/bucket?list-type=2&start-after=a"), "//StartAfter | //Owner/ID") == Names{"a"});
  for (const std::string key : {"kb", "ka", "z"}) REQUIRE(send("POST", "/bucket/" + key + "?uploads").ok());
  const char* fields = "//Prefix | //KeyMarker | //MaxUploads | //IsTruncated | //Key";
  CHECK(xml_select(read("/bucket?uploads&prefix=k&max-uploads=1"), fields) == Names{"k", "", "1", "true", "ka"});
  CHECK(xml_select(read("/bucket?uploads&prefix=k&key-marker=ka"), fields) == Names{"k", "ka", "1000", "false", "kb"});
}
