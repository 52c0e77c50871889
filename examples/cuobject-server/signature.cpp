#include "signature.hpp"

#include <openssl/crypto.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <sstream>
#include <vector>

#include "digest.hpp"

namespace {

constexpr std::time_t allowed_skew_seconds = 900;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// The value that follows `label` in the Authorization header.
std::string authorization_field(const Request& request, const std::string& label) {
  const std::string header = request.header("authorization");
  const std::size_t found = header.find(label);
  if (!header.starts_with("AWS4-HMAC-SHA256 ") || found == std::string::npos) throw S3Error{403, "AccessDenied"};
  const std::size_t start = found + label.size();
  return header.substr(start, header.find(',', start) - start);
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || kept.find(letter) != std::string_view::npos) {
      result += letter;
    } else {
      char escape[4];
      std::snprintf(escape, sizeof escape, "%%%02X", byte);
      result += escape;
    }
  }
  return result;
}

std::string canonical_request(const Request& request, const std::string& signed_names) {
  Fields encoded;
  for (const auto& [name, value] : request.query) encoded[percent_encode(name, "-_.~")] = percent_encode(value, "-_.~");
  std::string query;
  for (const auto& [name, value] : encoded) query += (query.empty() ? "" : "&") + name + "=" + value;

  std::string headers;
  for (const std::string& name : split(signed_names, ';')) {
    headers += name + ":";
    for (const char letter : request.header(name)) {
      if (letter != ' ' || headers.back() != ' ') headers += letter;
    }
    headers += '\n';
  }
  return request.method + "\n" + percent_encode(request.path, "-_.~/") + "\n" + query + "\n" + headers + "\n" +
         signed_names + "\n" + request.header("x-amz-content-sha256");
}

bool is_recent(const std::string& date) {
  std::tm parts{};
  if (strptime(date.c_str(), "%Y%m%dT%H%M%SZ", &parts) == nullptr) return false;
  return std::abs(timegm(&parts) - std::time(nullptr)) <= allowed_skew_seconds;
}

}  // namespace

void authenticate(const Request& request, const Credentials& credentials) {
  const std::string credential = authorization_field(request, "Credential=");
  if (!credential.starts_with(credentials.access_key + "/")) throw S3Error{403, "InvalidAccessKeyId"};
  const std::string date = request.header("x-amz-date");
  if (!is_recent(date)) throw S3Error{403, "RequestTimeTooSkewed"};

  const std::string signed_names = authorization_field(request, "SignedHeaders=");
  const std::vector<std::string> names = split(signed_names, ';');
  for (const auto& [name, value] : request.headers) {
    const bool must_be_signed = name == "host" || name.starts_with("x-amz-");
    if (must_be_signed && std::ranges::find(names, name) == names.end()) throw S3Error{403, "AccessDenied"};
  }

  const std::string scope = credential.substr(credentials.access_key.size() + 1);
  if (!scope.starts_with(date.substr(0, 8) + "/") || !scope.ends_with("/s3/aws4_request")) {
    throw S3Error{403, "AccessDenied"};
  }
  std::string key = "AWS4" + credentials.secret_key;
  for (const std::string& part : split(scope, '/')) key = hmac_sha256(key, part);
  const std::string request_hash = to_hex(sha256(canonical_request(request, signed_names)));
  const std::string expected =
      to_hex(hmac_sha256(key, "AWS4-HMAC-SHA256\n" + date + "\n" + scope + "\n" + request_hash));
  const std::string given = authorization_field(request, "Signature=");
  if (given.size() != expected.size() || CRYPTO_memcmp(given.data(), expected.data(), given.size()) != 0) {
    throw S3Error{403, "SignatureDoesNotMatch"};
  }

  const std::string body_hash = request.header("x-amz-content-sha256");
  if (body_hash != "UNSIGNED-PAYLOAD" && body_hash != to_hex(sha256(request.body))) {
    throw S3Error{400, "XAmzContentSHA256Mismatch"};
  }
}
