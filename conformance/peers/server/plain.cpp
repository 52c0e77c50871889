// The operations that move no payload by RDMA.
#include <fmt/core.h>

#include "peers/server/exchange.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::peers {
namespace {

std::string element(std::string_view name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", name, wire::xml_escape(text));
}

trace::Response document(std::string_view root, std::string_view inside) {
  return {200,
          {{{"Content-Type", "application/xml"}}},
          trace::Content(fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?><{0}>{1}</{0}>)", root, inside))};
}

trace::Response list_objects(Store& store, const wire::S3Request& s3) {
  const std::uint64_t most = wire::parse_decimal(s3.parameter("max-keys")).value_or(1000);
  const std::string after = wire::from_hex(s3.parameter("continuation-token")).value_or("");
  std::string contents;
  std::string last;
  std::uint64_t count = 0;
  bool truncated = false;
  for (const auto& [key, object] : store.list(s3.bucket)) {
    if (key <= after || !key.starts_with(s3.parameter("prefix"))) continue;
    truncated = count == most;
    if (truncated) break;
    contents += fmt::format("<Contents>{}{}<Size>{}</Size></Contents>", element("Key", key),
                            element("ETag", object.etag), object.content.size());
    last = key;
    ++count;
  }
  return document(
      "ListBucketResult",
      fmt::format("{}<KeyCount>{}</KeyCount><IsTruncated>{}</IsTruncated>{}{}", element("Name", s3.bucket), count,
                  truncated, truncated ? element("NextContinuationToken", wire::hex(last)) : "", contents));
}

trace::Response copy_object(Exchange& exchange) {
  const trace::Headers& headers = exchange.request.headers;
  const std::string path = headers.get("x-amz-copy-source").value();
  Object object = exchange.backend.store.find(wire::classify({"GET", path.starts_with('/') ? path : "/" + path}));
  if (headers.get("x-amz-metadata-directive") == "REPLACE")
    object.metadata = make_object(exchange.request, {}).metadata;
  trace::Response response = document("CopyObjectResult", element("ETag", object.etag));
  response.headers.add("x-amz-version-id", exchange.backend.store.put(exchange.s3, std::move(object)));
  return response;
}

trace::Response create_upload(Exchange& exchange) {
  const wire::S3Request& s3 = exchange.s3;
  const std::string checksum = trace::lower(exchange.request.headers.get("x-amz-checksum-algorithm").value_or(""));
  const std::string id = exchange.backend.store.create_upload(
      s3, {s3.key, make_object(exchange.request, {}), checksum, wire::listed_checksum(exchange.request)});
  return document("InitiateMultipartUploadResult",
                  element("Bucket", s3.bucket) + element("Key", s3.key) + element("UploadId", id));
}

trace::Response complete_upload(Exchange& exchange) {
  Store& store = exchange.backend.store;
  Upload upload = store.find_upload(exchange.s3);
  Object& object = upload.object;
  std::string etags;
  std::string digests;
  std::uint64_t previous = 0;
  for (const auto& [number, etag, checksums] : wire::parse_completion(exchange.request.body)) {
    if (number <= std::exchange(previous, number)) refuse(400, "InvalidPartOrder");
    const auto part = upload.parts.find(number);
    if (part == upload.parts.end() || wire::bare_etag(etag) != wire::bare_etag(part->second.etag)) {
      refuse(400, "InvalidPart");
    }
    if (const wire::ChecksumKind* kind = wire::find_checksum(upload.listed_checksum)) {
      const auto listed = checksums.find(upload.listed_checksum);
      if (listed == checksums.end()) refuse(400, "InvalidRequest", "The list lacks the checksum of a part.");
      if (listed->second != wire::checksum(kind->name, part->second.content)) refuse(400, "InvalidPart");
      digests += wire::from_base64(listed->second).value_or("");
    }
    object.content.append(part->second.content);
    object.parts.push_back(part->second.content.size());
    etags += part->second.etag;
  }
  if (object.parts.empty()) refuse(400, "MalformedXML");
  if (const wire::ChecksumKind* kind = wire::find_checksum(upload.checksum)) {
    const std::string value =
        digests.empty()
            ? wire::checksum(kind->name, object.content)
            : fmt::format("{}-{}", wire::checksum(kind->name, trace::Content(digests)), object.parts.size());
    object.checksums.set(kind->header, value);
    object.checksums.set("x-amz-checksum-type", digests.empty() ? "FULL_OBJECT" : "COMPOSITE");
  }
  object.etag = fmt::format("\"{}-{}\"", wire::hex(wire::digest("md5", trace::Content(etags))), object.parts.size());
  trace::Response response =
      document("CompleteMultipartUploadResult", element("Key", exchange.s3.key) + element("ETag", object.etag));
  response.headers.add("x-amz-version-id", store.put(exchange.s3, object, exchange.request.headers));
  store.end_upload(exchange.s3);
  return response;
}

trace::Response tagging(Exchange& exchange) {
  Store& store = exchange.backend.store;
  std::string tags;
  if (exchange.request.method == "GET") {
    for (const auto& [key, value] : wire::parse_query("?" + store.find(exchange.s3).tagging)) {
      tags += "<Tag>" + element("Key", key) + element("Value", value) + "</Tag>";
    }
    return document("Tagging", "<TagSet>" + tags + "</TagSet>");
  }
  const auto keys = wire::xml_values(exchange.request.body, "Key");
  const auto values = wire::xml_values(exchange.request.body, "Value");
  if (keys.size() != values.size()) refuse(400, "MalformedXML");
  for (std::size_t at = 0; at < keys.size(); ++at) {
    tags += (at > 0 ? "&" : "") + wire::percent_encode(keys[at]) + "=" + wire::percent_encode(values[at]);
  }
  store.set_tagging(exchange.s3, tags);
  return {exchange.request.method == "DELETE" ? 204U : 200U};
}

// Every bucket keeps versions. The only policy that it understands is one that lets anyone read.
trace::Response bucket_setting(Exchange& exchange) {
  const wire::S3Request& s3 = exchange.s3;
  const bool sets = exchange.request.method == "PUT";
  if (sets && s3.query.contains("versioning")) return {200};
  if (sets && s3.query.contains("policy")) {
    exchange.backend.store.make_public(s3.bucket);
    return {204};
  }
  if (sets || !s3.query.contains("location")) refuse(501, "NotImplemented");
  return document("LocationConstraint", exchange.region == "us-east-1" ? "" : wire::xml_escape(exchange.region));
}

}  // namespace

trace::Response other_operation(Exchange& exchange) {
  using enum wire::Operation;
  Store& store = exchange.backend.store;
  const wire::S3Request& s3 = exchange.s3;
  switch (s3.operation) {
    case create_bucket: store.create_bucket(s3.bucket); return {200};
    case head_bucket: store.require_bucket(s3.bucket); return {200};
    case delete_bucket: store.delete_bucket(s3.bucket); return {204};
    case delete_object: store.erase(s3); return {204};
    case abort_upload: store.end_upload(s3); return {204};
    case list_objects: return peers::list_objects(store, s3);
    case copy_object: return peers::copy_object(exchange);
    case create_upload: return peers::create_upload(exchange);
    case complete_upload: return peers::complete_upload(exchange);
    default: break;
  }
  if (!s3.key.empty() && s3.query.contains("tagging")) return tagging(exchange);
  if (!s3.bucket.empty()) store.require_bucket(s3.bucket);
  if (!s3.bucket.empty() && s3.key.empty()) return bucket_setting(exchange);
  refuse(501, "NotImplemented");
}

}  // namespace objwire::peers
