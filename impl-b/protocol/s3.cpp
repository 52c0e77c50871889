#include "protocol/s3.hpp"

#include <fmt/core.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/sigv4.hpp"

namespace b {
namespace {

/// The list is that of spec/operations.md.
bool names_subresource(const Request& request) {
  return std::ranges::any_of(request.query, [&](const auto& parameter) {
    const std::string& name = parameter.first;
    if (name == "uploadId") return request.method != "PUT";
    return name != "partNumber" && name != "versionId" && name != "x-id" && !name.starts_with("response-") &&
           !name.starts_with("X-Amz-");
  });
}

bool is_transient(int status, std::string_view code) {
  static const std::set<int> statuses = {408, 429, 500, 502, 503, 504, 509};
  static const std::set<std::string_view> codes = {"BandwidthLimitExceeded",
                                                   "InternalError",
                                                   "LimitExceededException",
                                                   "PriorRequestNotComplete",
                                                   "RequestLimitExceeded",
                                                   "RequestThrottled",
                                                   "RequestThrottledException",
                                                   "RequestTimeout",
                                                   "RequestTimeoutException",
                                                   "ServiceUnavailable",
                                                   "SlowDown",
                                                   "ThrottledException",
                                                   "Throttling",
                                                   "ThrottlingException",
                                                   "TooManyRequestsException"};
  return statuses.contains(status) || codes.contains(code);
}

}  // namespace

void adopt_query_headers(Request& request) {
  const std::set<std::string> of_signature = {"x-amz-algorithm",     "x-amz-credential",    "x-amz-date",
                                              "x-amz-expires",       "x-amz-signedheaders", "x-amz-signature",
                                              "x-amz-security-token"};
  for (const auto& [spelling, value] : std::exchange(request.query, {})) {
    const std::string name = lower(spelling);
    if (!name.starts_with("x-amz-")) {
      request.query[spelling] = value;
    } else if (!is_header(name, value)) {
      throw S3Error(400, "InvalidArgument", "An x-amz-* parameter is not valid as a header.");
    } else if (!of_signature.contains(name) && request.headers.get(name) != value) {
      request.headers.add(name, value);
    }
  }
  if (!request.headers.has(payload_hash_header)) request.headers.add(payload_hash_header, unsigned_payload);
}

std::optional<Direction> transfer_direction(const Request& request) {
  if (request.key().empty() || names_subresource(request)) return std::nullopt;
  if (request.method == "GET") return Direction::get;
  if (request.method == "PUT" && !request.headers.has("x-amz-copy-source")) return Direction::put;
  return std::nullopt;
}

Response error_response(const S3Error& error) {
  const std::string id = random_name();
  Response response = xml_response(
      error.status, "Error",
      xml_element("Code", error.code) + xml_element("Message", error.what()) + xml_element("RequestId", id));
  response.headers.add(request_id_header, id);
  response.note = error.code + ": " + error.what();
  return response;
}

Failure failure_from(int status, std::string_view body) {
  std::string message = fmt::format("the server answered {}", status);
  for (const auto& text : xml_select(body, "/Error/Code[1] | /Error/Message[1]"))
    message += ": " + printable(text.substr(0, 512));
  const auto codes = xml_select(body, "/Error/Code");
  const bool transient = is_transient(status, codes.empty() ? "" : codes[0]);
  return {transient ? Failure::Kind::transient : Failure::Kind::failed, message, status};
}

}  // namespace b
