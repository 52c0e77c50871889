#include "protocol/sigv4.hpp"

#include <algorithm>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/names.hpp"

namespace objwire::protocol {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::chrono::minutes kMaxSkew{15};
constexpr std::uint64_t kMaxLifetimeSeconds = 7 * 24 * 3600;

std::string day_of(WallTime time) { return format_time(time, TimeFormat::amz).substr(0, 8); }
std::string scope_of(const Claim& claim) { return day_of(claim.time) + '/' + claim.region + "/s3/aws4_request"; }
std::string time_and_scope(const Claim& claim) {
  return format_time(claim.time, TimeFormat::amz) + '\n' + scope_of(claim);
}

// A thread's next request nearly always needs the same key, so it keeps the last one.
std::string signing_key(const Claim& claim, const std::string& secret_key) {
  thread_local struct {
    std::chrono::sys_days day;
    std::string region;
    std::string secret_key;
    std::string key;
  } last;
  const auto day = std::chrono::floor<std::chrono::days>(claim.time);
  if (last.key.empty() || day != last.day || claim.region != last.region ||
      !secrets_equal(secret_key, last.secret_key)) {
    const std::string for_region = hmac_sha256(hmac_sha256("AWS4" + secret_key, day_of(claim.time)), claim.region);
    last = {day, claim.region, secret_key, hmac_sha256(hmac_sha256(for_region, "s3"), "aws4_request")};
  }
  return last.key;
}

std::string header_names(const Claim& claim) {
  std::string names;
  for (const std::string& name : claim.signed_headers) names.append(names.empty() ? "" : ";").append(name);
  return names;
}

// boto3 takes a tab in a header's value for a space. Other signers keep it.
enum class Tabs { fold, keep };

std::string canonical_value(std::string_view value, Tabs tabs) {
  std::string text(trim(value));
  if (tabs == Tabs::fold) std::ranges::replace(text, '\t', ' ');
  text.erase(std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; }).begin(), text.end());
  return text;
}

std::string signature_of(const Claim& claim, const RequestHead& request, std::string_view path, std::string_view query,
                         const std::string& secret_key, Tabs tabs = Tabs::fold) {
  std::string lines;
  for (const std::string& name : claim.signed_headers) {
    lines += name + ':' + canonical_value(find_header(request.headers, name).value_or(""), tabs) + '\n';
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path, query, lines,
                                            header_names(claim), claim.payload_hash);
  return to_hex(hmac_sha256(signing_key(claim, secret_key),
                            fmt::format("{}\n{}\n{}", kAlgorithm, time_and_scope(claim), sha256_hex(canonical))));
}

Error expired() { return s3_error(403, "AccessDenied", "The URL has expired."); }

Error malformed(std::string_view reason) {
  return s3_error(400, "AuthorizationHeaderMalformed", "The signature cannot be read: {}.", reason);
}

// In the form of x-amz-date. A request without that header may give its time in Date.
std::string date_of(const RequestHead& request) {
  if (auto date = find_header(request.headers, "x-amz-date")) return std::move(*date);
  std::string date = find_header(request.headers, "date").value_or("");
  if (date.ends_with(" +0000") || date.ends_with(" -0000")) date.replace(date.size() - 5, 5, "GMT");
  const auto time = parse_time(date, TimeFormat::http);
  return time ? format_time(*time, TimeFormat::amz) : date;
}

// `fields` has the names of the Authorization header, and Date.
Result<Claim> claim_from(const Query& fields) {
  const auto field = [&](const char* name) { return find_header(fields, name).value_or(""); };
  const auto time = parse_time(field("Date"), TimeFormat::amz);
  if (!time) return s3_error(403, "AccessDenied", "The request has no valid x-amz-date or Date.");
  const std::string credential = field("Credential");
  const auto parts = split(credential, '/');
  if (parts.size() != 5) return malformed("expected a credential of five parts");
  Claim claim{.access_key = std::string(parts[0]),
              .region = std::string(parts[2]),
              .time = *time,
              .signature = field("Signature")};
  if (cut(credential, '/').second != scope_of(claim)) return malformed("its scope is not this date's, for s3");
  const std::string names = field("SignedHeaders");
  for (std::string_view name : split(names, ';')) {
    if (!claim.signed_headers.empty() && name <= claim.signed_headers.back()) {
      return malformed("its signed headers are not in order");
    }
    claim.signed_headers.emplace_back(name);
  }
  return claim;
}

Result<Claim> parse_presigned(const Target& target) {
  Query fields;
  for (const auto& [key, value] : target.query) {
    if (key.starts_with("X-Amz-")) fields.emplace_back(key.substr(6), value);
  }
  if (find_header(fields, "Algorithm") != kAlgorithm) return malformed("expected AWS4-HMAC-SHA256");
  Claim claim = TRY(claim_from(fields));
  const std::string expires = find_header(fields, "Expires").value_or("");
  if (expires.starts_with('-')) return expired();
  const auto lifetime = parse_number(expires);
  if (!lifetime || *lifetime > kMaxLifetimeSeconds) return malformed("expected X-Amz-Expires of at most a week");
  claim.lifetime = std::chrono::seconds(*lifetime);
  claim.payload_hash = find_header(fields, "Content-Sha256").value_or(kUnsignedPayload);
  claim.session_token = find_header(fields, "Security-Token").value_or("");
  return claim;
}

}  // namespace

RequestHead sign(std::string method, const Target& target, Headers headers, const std::string& payload_hash,
                 const Credentials& credentials, const std::string& region, WallTime now) {
  set_header(headers, "x-amz-date", format_time(now, TimeFormat::amz));
  set_header(headers, kPayloadHashHeader, payload_hash);
  if (!credentials.session_token.empty()) set_header(headers, "x-amz-security-token", credentials.session_token);
  Claim claim{.region = region, .time = now, .payload_hash = payload_hash};
  auto& names = claim.signed_headers;
  for (const auto& header : headers) names.push_back(header.first);
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  RequestHead request{std::move(method), target.to_string(), std::move(headers)};
  const std::string signature =
      signature_of(claim, request, target.encoded_path(), target.encoded_query(), credentials.secret_key);
  request.headers.emplace_back("authorization",
                               fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", kAlgorithm,
                                           credentials.access_key, scope_of(claim), header_names(claim), signature));
  return request;
}

Result<Claim> parse_claim(const RequestHead& request, const Target& target) {
  const auto authorization = find_header(request.headers, "authorization");
  if (!authorization && target.parameter("X-Amz-Signature")) return parse_presigned(target);
  if (!authorization) return s3_error(403, "AccessDenied", "The request is not signed with Signature Version 4.");
  const auto [algorithm, rest] = cut(*authorization, ' ');
  if (algorithm != kAlgorithm) return malformed("expected AWS4-HMAC-SHA256");
  Query fields{{"Date", date_of(request)}};
  for (std::string_view field : split(rest, ',')) fields.emplace_back(cut(trim(field), '='));
  Claim claim = TRY(claim_from(fields));
  const auto hash = find_header(request.headers, kPayloadHashHeader);
  if (!hash) return s3_error(400, "InvalidRequest", "The request has no {}.", kPayloadHashHeader);
  claim.payload_hash = *hash;
  claim.session_token = find_header(request.headers, "x-amz-security-token").value_or("");
  return claim;
}

Result<void> verify(const Claim& claim, const RequestHead& request, const Target& target,
                    const Credentials& credentials, WallTime now) {
  const auto is_signed = [&](const std::string& name) {
    return std::ranges::binary_search(claim.signed_headers, name);
  };
  if (!is_signed("host")) return s3_error(403, "AccessDenied", "The Host header is not signed.");
  for (const auto& [name, value] : request.headers) {
    // AUTH-2. The payload hash is part of every signature anyway.
    if (name.starts_with("x-amz-") && name != kPayloadHashHeader && !is_signed(name)) {
      return s3_error(403, "AccessDenied", "The header {} is not signed.", printable(name));
    }
  }
  if (claim.time > now + kMaxSkew || (!claim.lifetime && claim.time < now - kMaxSkew)) {
    return s3_error(403, "RequestTimeTooSkewed", "The request's date is more than 15 minutes from the server's.");
  }
  if (claim.lifetime && now > claim.time + *claim.lifetime) return expired();
  if (!secrets_equal(claim.session_token, credentials.session_token)) {
    return s3_error(403, "InvalidToken", "The session token is not this access key's.");
  }
  Target unsigned_target = target;
  std::erase_if(unsigned_target.query, [](const auto& pair) { return pair.first == "X-Amz-Signature"; });
  const std::string query = unsigned_target.encoded_query();
  const auto matches = [&](std::string_view path, Tabs tabs) {
    return secrets_equal(claim.signature, signature_of(claim, request, path, query, credentials.secret_key, tabs));
  };
  for (Tabs tabs : {Tabs::fold, Tabs::keep}) {
    // Some clients sign the path as they sent it.
    if (matches(target.encoded_path(), tabs) || matches(cut(request.target, '?').first, tabs)) return {};
  }
  return s3_error(403, "SignatureDoesNotMatch", "The signature is wrong. Check the secret key.");
}

ChunkSigner::ChunkSigner(const Claim& claim, const std::string& secret_key)
    : key_(signing_key(claim, secret_key)), time_and_scope_(time_and_scope(claim)), previous_(claim.signature) {}

std::string ChunkSigner::sign_chunk(const std::string& hash) { return next("PAYLOAD", sha256_hex("") + '\n' + hash); }
std::string ChunkSigner::sign_trailer(const std::string& hash) { return next("TRAILER", hash); }

std::string ChunkSigner::next(const char* kind, const std::string& hashes) {
  const std::string text = fmt::format("{}-{}\n{}\n{}\n{}", kAlgorithm, kind, time_and_scope_, previous_, hashes);
  return previous_ = to_hex(hmac_sha256(key_, text));
}

}  // namespace objwire::protocol
