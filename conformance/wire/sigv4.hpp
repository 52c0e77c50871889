// AWS Signature Version 4, in the Authorization header or in the query of a presigned URL.
#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/message.hpp"

namespace objwire::wire {

inline constexpr std::string_view payload_hash_header = "x-amz-content-sha256";
inline constexpr std::string_view unsigned_payload = "UNSIGNED-PAYLOAD";
inline constexpr std::string_view empty_hash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string region = "us-east-1";
};

/// Signs every header that `request` has, which must include Host, and replaces any earlier signature. The payload
/// hash is UNSIGNED-PAYLOAD unless the request has one. Headers that are added afterwards stay unsigned.
void sign(trace::Request& request, const Credentials& credentials, std::time_t now);

/// What to append to the request's target, so that it is a presigned URL which covers every header that it has.
std::string presigned_query(trace::Request request, const Credentials& credentials, std::time_t now);
/// Takes a presigned URL's parameters out of the request's target.
void remove_presignature(trace::Request& request);

/// Sets the payload hash to that of the body.
void hash_payload(trace::Request& request);

struct Authorization {
  std::string access_key;
  std::string date;
  std::string region;
  std::vector<std::string> signed_headers;
  std::string signature;
  std::string time;                     // It has the format of x-amz-date.
  std::optional<std::time_t> lifetime;  // How many seconds a presigned URL is valid for.

  bool is_presigned() const { return lifetime.has_value(); }
  bool covers(std::string_view header) const;
};

/// Nothing if the request has no signature of this scheme.
std::optional<Authorization> parse_authorization(const trace::Request& request);

enum class Verification { valid, anonymous, unknown_key, wrong, expired };

/// Checks the signature, and that it is no more than 15 minutes from `now`, or within a presigned URL's lifetime. It
/// checks neither the region nor the body's hash.
Verification verify(const trace::Request& request, const Credentials& credentials, std::time_t now);

}  // namespace objwire::wire
