#include "protocol/sigv4.hpp"

#include <fmt/core.h>

#include <array>

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"

namespace b {
namespace {

constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";
constexpr const char* date_format = "%Y%m%dT%H%M%SZ";
constexpr std::time_t max_skew_seconds = 900;
constexpr uint64_t max_lifetime_seconds = 7 * 86400;

std::string join(const SignedNames& names) {
  std::string out;
  for (const auto& name : names) out += (out.empty() ? "" : ";") + name;
  return out;
}

/// The headers that say what a request means. A proxy may change the others.
bool worth_signing(std::string_view name) {
  return name == "host" || name == "content-type" || name == "content-md5" || name == "range" ||
         name.starts_with("if-") || name.starts_with("x-amz-");
}

std::string signature_of(const Request& request, const SignedNames& names, const Signer& signer, Tabs tabs) {
  return signer.sign(algorithm, sha256_hex(canonical_request(request, names, tabs)));
}

/// What a request says of its signature.
struct Claim {
  std::string credential;
  std::string names;
  std::string signature;
  std::string date;
  std::string session_token;
  std::optional<uint64_t> lifetime;  ///< Of a presigned URL, in seconds.
};

/// The value of `name=` in an Authorization header.
std::string field_of(std::string_view authorization, std::string_view name) {
  for (const auto piece : split(authorization.substr(algorithm.size()), ',')) {
    if (trim(piece).starts_with(name)) return std::string(trim(piece).substr(name.size()));
  }
  throw S3Error(400, "AuthorizationHeaderMalformed", fmt::format("Authorization lacks {}", name));
}

Claim claim_of(const Request& request) {
  const auto authorization = request.headers.get("authorization");
  if (authorization && authorization->starts_with(algorithm)) {
    return {field_of(*authorization, "Credential="), field_of(*authorization, "SignedHeaders="),
            field_of(*authorization, "Signature="), request.headers.get("x-amz-date").value_or(""),
            request.headers.get("x-amz-security-token").value_or("")};
  }
  if (authorization || request.parameter("X-Amz-Algorithm") != algorithm)
    throw S3Error(403, "AccessDenied", "Sign the request with Signature Version 4, which boto3 calls s3v4.");
  const auto lifetime = parse_number(request.parameter("X-Amz-Expires"));
  if (!lifetime || *lifetime > max_lifetime_seconds)
    throw S3Error(400, "AuthorizationQueryParametersError", "X-Amz-Expires is not a number of seconds up to a week.");
  return {request.parameter("X-Amz-Credential"),     request.parameter("X-Amz-SignedHeaders"),
          request.parameter("X-Amz-Signature"),      request.parameter("X-Amz-Date"),
          request.parameter("X-Amz-Security-Token"), lifetime};
}

void check_date(const Claim& claim, std::time_t now) {
  std::tm parts{};
  const char* end = strptime(claim.date.c_str(), date_format, &parts);
  if (!end || *end != '\0') throw S3Error(403, "AccessDenied", "Send x-amz-date as YYYYMMDDTHHMMSSZ.");
  const std::time_t age = now - timegm(&parts);
  if (age < -max_skew_seconds || (age > max_skew_seconds && !claim.lifetime))
    throw S3Error(403, "RequestTimeTooSkewed", "x-amz-date is more than 15 minutes from the server's clock.");
  if (claim.lifetime && age > static_cast<std::time_t>(*claim.lifetime))
    throw S3Error(403, "AccessDenied", "The presigned URL has expired.");
}

}  // namespace

Signer::Signer(const std::string& secret_key, std::string_view time, std::string_view region)
    : date(time), scope(fmt::format("{}/{}/s3/aws4_request", time.substr(0, 8), region)), key("AWS4" + secret_key) {
  for (const auto piece : split(scope, '/')) key = hmac_sha256(key, piece);
}

std::string Signer::sign(std::string_view kind, std::string_view rest) const {
  return to_hex(hmac_sha256(key, fmt::format("{}\n{}\n{}\n{}", kind, date, scope, rest)));
}

std::string canonical_request(const Request& request, const SignedNames& names, Tabs tabs) {
  std::string headers;
  for (const auto& name : names) {
    headers += name + ":";
    for (char c : request.headers.get(name).value_or("")) {
      if (c == '\t' && tabs == Tabs::folded) c = ' ';
      if (c != ' ' || headers.back() != ' ') headers += c;
    }
    headers += '\n';
  }
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, percent_encode(request.path, true),
                     request.encoded_query(), headers, join(names),
                     request.headers.get(payload_hash_header).value_or(std::string(unsigned_payload)));
}

void sign(Request& request, const Credentials& credentials, std::time_t now) {
  std::tm parts{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), date_format, gmtime_r(&now, &parts));
  request.headers.set("x-amz-date", date.data());
  request.headers.remove("x-amz-security-token");
  if (!credentials.session_token.empty()) request.headers.add("x-amz-security-token", credentials.session_token);

  SignedNames names;
  for (auto& [spelling, value] : request.headers.fields) {
    value = std::string(trim(value));
    const auto name = lower(spelling);
    if (worth_signing(name)) names.insert(name);
  }
  const Signer signer(credentials.secret_key, date.data(), credentials.region);
  request.headers.set("Authorization", fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm,
                                                   credentials.access_key, signer.scope, join(names),
                                                   signature_of(request, names, signer, Tabs::folded)));
}

Authenticated authenticate(const Request& request, const Credentials& credentials, std::time_t now) {
  const Claim claim = claim_of(request);
  const bool presigned = claim.lifetime.has_value();
  const auto credential = split(claim.credential, '/');
  if (credential.size() != 5 || credential[0] != credentials.access_key) {
    throw S3Error(403, "InvalidAccessKeyId", "The access key is not known.");
  }
  if (!same_secret(claim.session_token, credentials.session_token)) {
    throw S3Error(403, "InvalidToken", "The session token is not that of the access key.");
  }
  check_date(claim, now);
  if (!presigned && !request.headers.has(payload_hash_header))
    throw S3Error(400, "InvalidRequest", "Send x-amz-content-sha256.");

  SignedNames names;
  for (const auto name : split(claim.names, ';')) names.emplace(name);
  for (const auto& field : request.headers.fields) {
    const auto name = lower(field.first);
    if (name == payload_hash_header) continue;
    const bool needed = name == "host" || (name.starts_with("x-amz-") && !name.starts_with("x-amz-rdma-"));
    if (needed && !names.contains(name)) throw S3Error(403, "AccessDenied", "The header " + name + " is not signed.");
  }
  Request covered = request;
  if (presigned) covered.query.erase("X-Amz-Signature");
  const Signer signer(credentials.secret_key, claim.date, credential[2]);
  const auto matches = [&](Tabs tabs) {
    return same_secret(claim.signature, signature_of(covered, names, signer, tabs));
  };
  if (!matches(Tabs::folded) && !matches(Tabs::kept)) {
    throw S3Error(403, "SignatureDoesNotMatch", "The signature is wrong. Check the secret key.");
  }
  return {names, presigned, signer, claim.signature};
}

}  // namespace b
