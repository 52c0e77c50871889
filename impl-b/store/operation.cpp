#include "store/operation.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"

namespace b {
namespace {

enum class Level { service, bucket, object };

/// Its lists are of words, with a space between two.
struct Shape {
  Level level;
  std::string_view methods;
  std::string_view selector;  ///< The parameter that has to be there.
  Operation operation;
  std::string_view parameters;
  std::string_view conditions;
};

/// A request has the first that fits.
constexpr Shape shapes[] = {
    {Level::service, "GET", "", Operation::list_buckets},
    {Level::bucket, "PUT", "", Operation::create_bucket},
    {Level::bucket, "HEAD", "", Operation::head_bucket},
    {Level::bucket, "DELETE", "", Operation::delete_bucket},
    {Level::bucket, "POST", "delete", Operation::delete_objects},
    {Level::bucket, "GET", "location", Operation::get_location},
    {Level::bucket, "GET", "uploads", Operation::list_uploads, "prefix key-marker upload-id-marker max-uploads"},
    {Level::bucket, "GET", "list-type", Operation::list_objects,
     "prefix delimiter max-keys encoding-type start-after continuation-token fetch-owner"},
    {Level::bucket, "GET", "", Operation::list_objects, "prefix delimiter max-keys encoding-type marker"},
    {Level::object, "POST", "uploads", Operation::create_upload},
    {Level::object, "PUT", "uploadId", Operation::put_part, "partNumber"},
    {Level::object, "GET", "uploadId", Operation::list_parts, "max-parts part-number-marker"},
    {Level::object, "POST", "uploadId", Operation::complete_upload, "", "if-match if-none-match"},
    {Level::object, "DELETE", "uploadId", Operation::abort_upload},
    {Level::object, "PUT", "", Operation::put_object, "", "if-match if-none-match"},
    {Level::object, "DELETE", "", Operation::delete_object, "versionId"},
    {Level::object, "GET HEAD", "", Operation::get_object,
     "partNumber versionId response-content-type response-cache-control response-content-disposition "
     "response-content-encoding response-content-language response-expires",
     "if-match if-none-match if-modified-since if-unmodified-since"},
};

/// The start of the name of each header that asks for a missing feature, and the values that ask for nothing.
constexpr std::pair<std::string_view, std::string_view> missing_features[] = {
    {"content-range", ""},
    {"x-amz-acl", "private"},
    {"x-amz-bucket-object-lock-enabled", "false"},
    {"x-amz-checksum-algorithm", "crc32 crc32c crc64nvme sha1 sha256"},
    {"x-amz-copy-source", ""},
    {"x-amz-expected-bucket-owner", ""},
    {"x-amz-grant-", ""},
    {"x-amz-if-", ""},
    {"x-amz-mfa", ""},
    {"x-amz-object-lock-", ""},
    {"x-amz-object-ownership", "bucketownerenforced"},
    {"x-amz-rename-source", ""},
    {"x-amz-server-side-encryption", ""},
    {"x-amz-storage-class", "standard"},
    {"x-amz-tagging", ""},
    {"x-amz-website-redirect-location", ""},
    {"x-amz-write-offset-bytes", ""},
};

bool lists(std::string_view words, std::string_view word) {
  return !word.empty() && std::ranges::count(split(words, ' '), word) > 0;
}

bool is_missing(const Shape& shape, const std::string& name, const std::string& value) {
  if (name.starts_with("if-")) return !lists(shape.conditions, name);
  for (const auto& [start, harmless] : missing_features) {
    if (name.starts_with(start)) return !value.empty() && !lists(harmless, value);
  }
  return name.starts_with("x-amz-checksum-") && !checksum_in(name) &&
         !lists("x-amz-checksum-mode x-amz-checksum-type", name);
}

S3Error lacks(const std::string& what) { return {501, "NotImplemented", "The memory store lacks " + what + "."}; }

}  // namespace

Operation operation_of(const Request& request) {
  const Level level = request.path == "/" ? Level::service : request.key().empty() ? Level::bucket : Level::object;
  for (const Shape& shape : shapes) {
    if (shape.level != level || !lists(shape.methods, request.method)) continue;
    if (!shape.selector.empty() && !request.query.contains(std::string(shape.selector))) continue;
    for (const auto& [name, value] : request.query) {
      if (name != "x-id" && !lists(shape.selector, name) && !lists(shape.parameters, name))
        throw lacks("the parameter " + percent_encode(name, true) + " on this request");
    }
    for (const auto& [name, value] : request.headers.fields) {
      if (is_missing(shape, lower(name), lower(value))) throw lacks("what " + name + " asks for on this request");
    }
    return shape.operation;
  }
  throw lacks("this operation");
}

}  // namespace b
