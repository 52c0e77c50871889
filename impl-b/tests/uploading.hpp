// A multipart upload to /bucket/key, request by request.
#pragma once

#include <doctest/doctest.h>

#include "protocol/checksum.hpp"
#include "test_server.hpp"

namespace b {

struct TestUpload {
  /// `kind` is the checksum of each part. The upload declares it unless `type` is empty.
  TestUpload(TestServer& to, std::string_view kind, std::string_view type) : server(to), name(kind) {
    Headers headers;
    if (!type.empty()) {
      headers.add(checksum_algorithm_header, upper(name));
      headers.add(checksum_type_header, type);
    }
    created = server.send("POST", "/bucket/key?uploads", "", headers);
    target = "/bucket/key?uploadId=" + xml_select(body_of(created), "//UploadId").at(0);
  }

  std::string checksum(std::string_view bytes) const { return to_base64(digest_of(name, bytes)); }
  void add(int number, std::string_view bytes) {
    const std::string text = std::to_string(number);
    const Response answer =
        server.send("PUT", target + "&partNumber=" + text, bytes, header(checksum_header(name), checksum(bytes)));
    REQUIRE(answer.headers.get(checksum_header(name)) == checksum(bytes));
    list += "<Part>" + xml_element("PartNumber", text) + xml_element("ETag", answer.headers.get("etag").value());
    list += xml_element("Checksum" + upper(name), checksum(bytes)) + "</Part>";
  }
  Response complete(Headers headers = {}) {
    return server.send("POST", target, "<CompleteMultipartUpload>" + list + "</CompleteMultipartUpload>",
                       std::move(headers));
  }

  TestServer& server;
  std::string name;
  Response created;
  std::string target;
  std::string list;
};

}  // namespace b
