#include "wire/sigv4.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "wire/digest.hpp"
#include "wire/s3.hpp"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";
constexpr const char* time_format = "%Y%m%dT%H%M%SZ";
constexpr std::time_t allowed_skew = 900;
constexpr std::uint64_t longest_lifetime = 604'800;

std::string canonical_query(std::string_view target) {
  auto parameters = parse_query(target);
  std::erase_if(parameters, [](const auto& parameter) { return parameter.first == "X-Amz-Signature"; });
  for (auto& [name, value] : parameters) {
    name = percent_encode(name);
    value = percent_encode(value);
  }
  std::ranges::sort(parameters);
  std::string query;
  for (const auto& [name, value] : parameters) query += (query.empty() ? "" : "&") + name + "=" + value;
  return query;
}

std::string canonical_value(const trace::Headers& headers, const std::string& name) {
  std::vector<std::string> values;
  for (const auto& [key, value] : headers.fields) {
    if (trace::lower(key) != name) continue;
    std::string spaced = value;
    std::ranges::replace(spaced, '\t', ' ');
    auto words = split(spaced, ' ');
    std::erase(words, "");
    values.push_back(fmt::format("{}", fmt::join(words, " ")));
  }
  return fmt::format("{}", fmt::join(values, ","));
}

std::string scope(const Authorization& authorization) {
  return fmt::format("{}/{}/s3/aws4_request", authorization.date, authorization.region);
}

std::string compute_signature(const trace::Request& request, const Authorization& authorization,
                              const std::string& secret) {
  const std::string path = percent_decode(request.target.substr(0, request.target.find('?')));
  std::string canonical =
      fmt::format("{}\n{}\n{}\n", request.method, percent_encode(path, "/"), canonical_query(request.target));
  for (const std::string& name : authorization.signed_headers) {
    canonical += name + ":" + canonical_value(request.headers, name) + "\n";
  }
  canonical += fmt::format("\n{}\n{}", fmt::join(authorization.signed_headers, ";"),
                           authorization.is_presigned() ? std::string(unsigned_payload)
                                                        : request.headers.get(payload_hash_header).value_or(""));
  const std::string text = fmt::format("{}\n{}\n{}\n{}", algorithm, authorization.time, scope(authorization),
                                       hex(digest("sha256", trace::Content(canonical))));
  std::string key = hmac_sha256("AWS4" + secret, authorization.date);
  for (const char* step : {authorization.region.c_str(), "s3", "aws4_request"}) key = hmac_sha256(key, step);
  return hex(hmac_sha256(key, text));
}

// All but the signature, for the headers that the request has.
Authorization authorization_for(const trace::Request& request, const Credentials& credentials,
                                const std::string& time) {
  std::set<std::string> names;
  for (const auto& field : request.headers.fields) names.insert(trace::lower(field.first));
  return {credentials.access_key, time.substr(0, 8), credentials.region, {names.begin(), names.end()}, "", time};
}

std::string time_text(std::time_t now) {
  std::tm parts{};
  char text[32];
  std::strftime(text, sizeof text, time_format, gmtime_r(&now, &parts));
  return text;
}

// Returns false for a Credential that does not have its five parts.
bool read_field(Authorization& authorization, std::string_view name, std::string_view content) {
  if (name == "Credential") {
    const auto parts = split(content, '/');
    if (parts.size() != 5) return false;
    authorization.access_key = parts[0];
    authorization.date = parts[1];
    authorization.region = parts[2];
  } else if (name == "SignedHeaders") {
    for (const std::string_view header : split(content, ';')) authorization.signed_headers.emplace_back(header);
  } else if (name == "Signature") {
    authorization.signature = content;
  }
  return true;
}

std::optional<Authorization> parse_presignature(const trace::Request& request) {
  constexpr std::string_view prefix = "X-Amz-";
  Authorization result{.lifetime = 0};
  for (const auto& [name, value] : parse_query(request.target)) {
    if (!name.starts_with(prefix)) continue;
    if (name == "X-Amz-Date") result.time = value;
    if (name == "X-Amz-Expires") result.lifetime = std::min(parse_decimal(value).value_or(0), longest_lifetime);
    if (!read_field(result, name.substr(prefix.size()), value)) return std::nullopt;
  }
  return result.signature.empty() || result.access_key.empty() ? std::nullopt : std::optional(result);
}

}  // namespace

bool Authorization::covers(std::string_view header) const {
  return std::ranges::find(signed_headers, header) != signed_headers.end();
}

void hash_payload(trace::Request& request) {
  request.headers.set(payload_hash_header, hex(digest("sha256", request.body)));
}

void sign(trace::Request& request, const Credentials& credentials, std::time_t now) {
  trace::Headers& headers = request.headers;
  headers.erase("authorization");
  headers.set("x-amz-date", time_text(now));
  if (!headers.has(payload_hash_header)) headers.set(payload_hash_header, std::string(unsigned_payload));
  if (!credentials.session_token.empty()) headers.set("x-amz-security-token", credentials.session_token);

  const Authorization authorization = authorization_for(request, credentials, time_text(now));
  const std::string signature = compute_signature(request, authorization, credentials.secret_key);
  headers.add("Authorization",
              fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm, credentials.access_key,
                          scope(authorization), fmt::join(authorization.signed_headers, ";"), signature));
}

std::string presigned_query(trace::Request request, const Credentials& credentials, std::time_t now) {
  Authorization authorization = authorization_for(request, credentials, time_text(now));
  authorization.lifetime = allowed_skew;
  std::string query =
      fmt::format("{}X-Amz-Algorithm={}&X-Amz-Credential={}&X-Amz-Date={}&X-Amz-Expires={}&X-Amz-SignedHeaders={}",
                  request.target.find('?') == std::string::npos ? '?' : '&', algorithm,
                  percent_encode(credentials.access_key + "/" + scope(authorization)), authorization.time, allowed_skew,
                  percent_encode(fmt::format("{}", fmt::join(authorization.signed_headers, ";"))));
  if (!credentials.session_token.empty()) query += "&X-Amz-Security-Token=" + percent_encode(credentials.session_token);
  request.target += query;
  return query + "&X-Amz-Signature=" + compute_signature(request, authorization, credentials.secret_key);
}

void remove_presignature(trace::Request& request) {
  if (!parse_presignature(request)) return;
  S3Request s3 = classify(request);
  std::erase_if(s3.query, [](const auto& parameter) { return parameter.first.starts_with("X-Amz-"); });
  request.target = make_target(s3.bucket, s3.key, s3.query);
}

std::optional<Authorization> parse_authorization(const trace::Request& request) {
  const auto value = request.headers.get("authorization");
  if (!value) return parse_presignature(request);
  if (!value->starts_with(algorithm)) return std::nullopt;
  Authorization result{.time = request.headers.get("x-amz-date").value_or("")};
  for (const std::string_view item : split(std::string_view(*value).substr(algorithm.size()), ',')) {
    const std::string_view field = trim(item);
    const std::size_t equals = field.find('=');
    if (!read_field(result, field.substr(0, equals), field.substr(equals + 1))) return std::nullopt;
  }
  return result;
}

Verification verify(const trace::Request& request, const Credentials& credentials, std::time_t now) {
  const auto authorization = parse_authorization(request);
  if (!authorization) return request.headers.has("authorization") ? Verification::wrong : Verification::anonymous;
  if (authorization->access_key != credentials.access_key) return Verification::unknown_key;
  std::tm parts{};
  if (strptime(authorization->time.c_str(), time_format, &parts) == nullptr || !authorization->covers("host") ||
      compute_signature(request, *authorization, credentials.secret_key) != authorization->signature) {
    return Verification::wrong;
  }
  const std::time_t age = now - timegm(&parts);
  const bool is_current = -allowed_skew <= age && age <= authorization->lifetime.value_or(allowed_skew);
  return is_current ? Verification::valid : Verification::expired;
}

}  // namespace objwire::wire
