#include "server/features.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace objwire::server {
namespace {

// These only qualify an operation, and may be empty.
constexpr std::string_view kArguments =
    " bucket-region continuation-token delimiter encoding-type fetch-owner key-marker list-type marker max-buckets"
    " max-keys max-parts max-uploads part-number-marker partNumber prefix start-after upload-id-marker versionId ";

// These select an operation even with a value.
constexpr std::string_view kSubresources =
    " accelerate acl analytics annotation attributes cors encryption intelligent-tiering inventory legal-hold lifecycle"
    " location logging metrics notification object-lock policy replication retention tagging torrent uploadId uploads"
    " versioning versions website ";

// A header with one of these prefixes asks for something that we lack, unless it has the harmless value.
constexpr std::pair<std::string_view, std::string_view> kFeatureHeaders[] = {
    {"x-amz-acl", "private"},
    {"x-amz-bucket-namespace", "global"},
    {"x-amz-bucket-object-lock-enabled", "false"},
    {"x-amz-copy-source", ""},
    {"x-amz-expected-bucket-owner", ""},
    {"x-amz-grant-", ""},
    {"x-amz-if-match-", ""},
    {"x-amz-object-lock-", ""},
    {"x-amz-object-ownership", "bucketownerenforced"},
    {"x-amz-server-side-encryption", ""},
    {"x-amz-storage-class", "standard"},
    {"x-amz-tagging", ""},
    {"x-amz-website-redirect-location", ""},
    {"x-amz-write-offset-bytes", ""},
};

bool is_in(std::string_view words, const std::string& word) { return words.find(' ' + word + ' ') != words.npos; }

bool is_unknown_checksum(const std::string& header) {
  return header.starts_with(protocol::kChecksumPrefix) &&
         !is_in(" x-amz-checksum-algorithm x-amz-checksum-mode x-amz-checksum-type ", header) &&
         std::ranges::none_of(kChecksums, [&](Checksum kind) { return header == protocol::header_for(kind); });
}

bool is_lacking(const std::string& name, const std::string& raw_value) {
  if (!name.starts_with("x-amz-")) return false;
  const std::string value = to_lower(raw_value);
  if (name == "x-amz-trailer") return is_unknown_checksum(value);
  if (name == protocol::kAlgorithmHeader) return is_unknown_checksum(protocol::kChecksumPrefix + value);
  return is_unknown_checksum(name) || std::ranges::any_of(kFeatureHeaders, [&](const auto& feature) {
           return name.starts_with(feature.first) && value != feature.second;
         });
}

}  // namespace

Error not_implemented(std::string_view what) {
  return s3_error(501, "NotImplemented", "This server does not implement {}.", printable(what));
}

std::string subresource_of(const Exchange& exchange) {
  const bool reads = exchange.request.method == "GET" || exchange.request.method == "HEAD";
  std::string subresource;
  for (const auto& [key, value] : exchange.target.query) {
    if (is_in(kArguments, key) || key.starts_with("response-") || to_lower(key).starts_with("x-")) continue;
    if (!reads || value.empty() || is_in(kSubresources, key)) subresource += key;
  }
  return subresource;
}

Result<void> check_features(const Exchange& exchange) {
  const bool customer_keys = exchange.service.config.storage->features().customer_keys;
  for (const auto& [name, value] : exchange.request.headers) {
    if (customer_keys && name.starts_with("x-amz-server-side-encryption-customer-")) continue;
    if (is_lacking(name, value)) return not_implemented(fmt::format("that value of the header {}", name));
  }
  for (const auto& [key, value] : exchange.target.query) {
    const std::string name = to_lower(key);
    if (is_lacking(name, value) || name.starts_with("x-amz-meta-")) return not_implemented("the parameter " + key);
  }
  return {};
}

}  // namespace objwire::server
