#include "protocol/target.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "protocol/names.hpp"

namespace objwire::protocol {
namespace {

Result<std::string> decode(std::string_view text) {
  if (auto decoded = percent_decode(text)) return std::move(*decoded);
  return s3_error(400, "InvalidURI", "The request's target has a bad percent escape.");
}

Result<std::string> decode_form(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return decode(spaced);
}

}  // namespace

Result<Target> Target::parse(std::string_view wire) {
  if (!wire.starts_with('/')) return s3_error(400, "InvalidURI", "The request's target must start with a slash.");
  const auto [path_text, query_text] = cut(wire, '?');
  Target target;
  target.path = TRY(decode(path_text));
  for (std::string_view pair : split(query_text, '&')) {
    if (pair.empty()) continue;
    std::string key = TRY(decode_form(cut(pair, '=').first));
    std::string value = TRY(decode_form(cut(pair, '=').second));
    target.query.emplace_back(std::move(key), std::move(value));
  }
  return target;
}

Target Target::of(const ObjectName& name, Query query) {
  return {'/' + name.bucket + '/' + name.key, std::move(query)};
}

std::string Target::encoded_path() const { return percent_encode(path, "/"); }

std::string Target::encoded_query() const {
  Query encoded;
  for (const auto& [key, value] : query) encoded.emplace_back(percent_encode(key), percent_encode(value));
  std::ranges::sort(encoded);
  std::string text;
  for (const auto& [key, value] : encoded) text.append(text.empty() ? "" : "&").append(key).append("=").append(value);
  return text;
}

std::string Target::to_string() const {
  return query.empty() ? encoded_path() : encoded_path() + '?' + encoded_query();
}

ObjectName Target::name() const {
  const auto [bucket, key] = cut(std::string_view(path).substr(1), '/');
  return {std::string(bucket), std::string(key)};
}

Result<void> check_bucket_name(std::string_view bucket) {
  const auto is_edge = [](char c) { return c != '.' && c != '-'; };
  if (bucket.size() >= 3 && bucket.size() <= 63 && is_edge(bucket.front()) && is_edge(bucket.back()) &&
      bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == bucket.npos &&
      bucket.find("..") == bucket.npos) {
    return {};
  }
  return s3_error(400, "InvalidBucketName",
                  "A bucket's name has 3 to 63 lower-case letters, digits, dots and hyphens.");
}

Result<void> check_new_bucket_name(std::string_view bucket) {
  TRY(check_bucket_name(bucket));
  const auto refuse = [](std::string_view what) {
    return s3_error(400, "InvalidBucketName", "A bucket's name must not {}.", what);
  };
  if (std::ranges::count(bucket, '.') == 3 && bucket.find_first_not_of("0123456789.") == bucket.npos) {
    return refuse("look like an IP address");
  }
  if (bucket.find(".-") != bucket.npos || bucket.find("-.") != bucket.npos) return refuse("have a hyphen beside a dot");
  for (std::string_view prefix : {"xn--", "sthree-", "amzn-s3-demo-"}) {
    if (bucket.starts_with(prefix)) return refuse(fmt::format("start with {}", prefix));
  }
  for (std::string_view suffix : {"-s3alias", "--ol-s3", ".mrap", "--x-s3", "--table-s3"}) {
    if (bucket.ends_with(suffix)) return refuse(fmt::format("end with {}", suffix));
  }
  return {};
}

Result<void> check_key(std::string_view key) {
  if (key.size() > kMaxKeySize) return s3_error(400, "KeyTooLongError", "A key has at most {} bytes.", kMaxKeySize);
  if (key.empty() || !is_utf8(key)) return s3_error(400, "InvalidArgument", "A key is UTF-8, and is not empty.");
  return {};
}

}  // namespace objwire::protocol
