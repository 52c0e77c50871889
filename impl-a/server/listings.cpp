// ListObjects in both versions, ListParts and ListMultipartUploads.
#include "base/text.hpp"
#include "server/operations.hpp"

namespace objwire::server {
namespace {

using protocol::Xml;

constexpr std::uint64_t kPageSize = 1000;

std::string parameter(const Exchange& exchange, const char* name) {
  return exchange.target.parameter(name).value_or("");
}
const char* boolean(bool value) { return value ? "true" : "false"; }

// Writes keys as ?encoding-type= asks.
class KeyEncoder {
 public:
  KeyEncoder(const Exchange& exchange, Xml& result) : url_(parameter(exchange, "encoding-type") == "url") {
    if (url_) result.add("EncodingType", "url");
  }
  std::string operator()(const std::string& key) const { return url_ ? percent_encode(key, "/") : key; }

 private:
  bool url_;
};

void add_description(Xml& entry, const ObjectInfo& info) {
  entry.add("LastModified", format_time(info.modified, TimeFormat::iso));
  entry.add("ETag", info.etag);
  entry.add("Size", info.size);
}

// What ListParts and ListMultipartUploads both say of an upload.
void add_description(Xml& entry, const UploadInfo& upload, const Exchange& exchange) {
  entry.children.push_back(account_element("Initiator", exchange));
  entry.children.push_back(account_element("Owner", exchange));
  entry.add("StorageClass", "STANDARD");
  if (const auto name = find_header(upload.headers, protocol::kAlgorithmHeader)) entry.add("ChecksumAlgorithm", *name);
  if (const auto type = protocol::checksum_type_in(upload.headers)) entry.add("ChecksumType", *type);
}

std::string last_in(const Listing& listing) {
  return std::max(listing.objects.empty() ? "" : listing.objects.back().key,
                  listing.common_prefixes.empty() ? "" : listing.common_prefixes.back());
}

}  // namespace

Result<void> list_objects(Exchange& exchange) {
  const bool v2 = parameter(exchange, "list-type") == "2";
  const std::string token = parameter(exchange, "continuation-token");
  const std::string start = parameter(exchange, v2 ? "start-after" : "marker");
  const auto resume = from_hex(token);
  if (!resume) return s3_error(400, "InvalidArgument", "The continuation token is not one of this server's.");
  ListQuery query{parameter(exchange, "prefix"), parameter(exchange, "delimiter"), token.empty() ? start : *resume};
  query.limit = TRY(exchange.number("max-keys", kPageSize, kPageSize));
  const Listing listing = TRY(exchange.storage().list(exchange.name.bucket, query));
  const bool truncated = listing.truncated && query.limit > 0;

  Xml result{"ListBucketResult"};
  const KeyEncoder encode(exchange, result);
  result.add("Name", exchange.name.bucket);
  result.add("Prefix", encode(query.prefix));
  if (!query.delimiter.empty()) result.add("Delimiter", encode(query.delimiter));
  result.add("MaxKeys", query.limit);
  result.add("IsTruncated", boolean(truncated));
  if (v2) {
    result.add("KeyCount", listing.objects.size() + listing.common_prefixes.size());
    if (exchange.target.parameter("continuation-token")) result.add("ContinuationToken", token);
    if (exchange.target.parameter("start-after")) result.add("StartAfter", encode(start));
    if (truncated) result.add("NextContinuationToken", to_hex(last_in(listing)));
  } else {
    result.add("Marker", encode(start));
    if (truncated) result.add("NextMarker", encode(last_in(listing)));
  }
  const bool with_owner = !v2 || parameter(exchange, "fetch-owner") == "true";
  for (const ObjectInfo& object : listing.objects) {
    Xml& entry = result.add("Contents");
    entry.add("Key", encode(object.key));
    add_description(entry, object);
    if (with_owner) entry.children.push_back(account_element("Owner", exchange));
    entry.add("StorageClass", "STANDARD");
  }
  for (const std::string& prefix : listing.common_prefixes) result.add("CommonPrefixes").add("Prefix", encode(prefix));
  return exchange.respond(result);
}

Result<void> list_parts(Exchange& exchange) {
  const std::string id = parameter(exchange, "uploadId");
  const std::uint64_t limit = TRY(exchange.number("max-parts", kPageSize, kPageSize));
  const std::uint64_t marker = TRY(exchange.number("part-number-marker", 0, protocol::kMaxParts));
  const UploadInfo upload = TRY(exchange.storage().find_upload(exchange.name, id));
  auto parts = TRY(exchange.storage().list_parts(exchange.name, id));
  std::erase_if(parts, [&](const PartInfo& part) { return part.number <= marker; });
  Xml result{"ListPartsResult", "", {{"Bucket", exchange.name.bucket}, {"Key", exchange.name.key}, {"UploadId", id}}};
  add_description(result, upload, exchange);
  result.add("PartNumberMarker", marker);
  result.add("MaxParts", limit);
  result.add("IsTruncated", boolean(parts.size() > limit));
  if (parts.size() > limit) parts.resize(limit);
  if (!parts.empty()) result.add("NextPartNumberMarker", parts.back().number);
  for (const PartInfo& part : parts) {
    Xml& entry = result.add("Part");
    entry.add("PartNumber", part.number);
    add_description(entry, part.info);
    for (Checksum kind : kChecksums) {
      const auto value = find_header(part.info.headers, protocol::header_for(kind));
      if (value) entry.add(protocol::element_for(kind), *value);
    }
  }
  return exchange.respond(result);
}

Result<void> list_uploads(Exchange& exchange) {
  if (!parameter(exchange, "delimiter").empty()) {
    return s3_error(501, "NotImplemented", "This server does not group uploads by a delimiter.");
  }
  const std::uint64_t limit = TRY(exchange.number("max-uploads", kPageSize, kPageSize));
  const std::string prefix = parameter(exchange, "prefix");
  // With no id, the marker lies after every upload of its key.
  const std::string id = parameter(exchange, "upload-id-marker");
  const std::pair after(parameter(exchange, "key-marker"), id.empty() ? std::string(1, '\xff') : id);
  auto uploads = TRY(exchange.storage().list_uploads(exchange.name.bucket, prefix, after, limit + 1));
  Xml result{"ListMultipartUploadsResult"};
  const KeyEncoder encode(exchange, result);
  result.add("Bucket", exchange.name.bucket);
  result.add("KeyMarker", encode(after.first));
  result.add("UploadIdMarker", id);
  result.add("Prefix", encode(prefix));
  result.add("MaxUploads", limit);
  result.add("IsTruncated", boolean(uploads.size() > limit));
  if (uploads.size() > limit) uploads.resize(limit);
  if (!uploads.empty()) {
    result.add("NextKeyMarker", encode(uploads.back().key));
    result.add("NextUploadIdMarker", uploads.back().id);
  }
  for (const UploadInfo& upload : uploads) {
    Xml& entry = result.add("Upload");
    entry.add("Key", encode(upload.key));
    entry.add("UploadId", upload.id);
    entry.add("Initiated", format_time(upload.created, TimeFormat::iso));
    add_description(entry, upload, exchange);
  }
  return exchange.respond(result);
}

}  // namespace objwire::server
