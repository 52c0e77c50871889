#include "bindings/spelling.hpp"

#include <fmt/core.h>

#include "bindings/cuobject/reply.hpp"
#include "bindings/cuobject/token.hpp"
#include "wire/s3.hpp"

namespace objwire::run {
namespace {

void rename(trace::Headers& headers, std::string_view from, std::string_view to) {
  for (auto& field : headers.fields) {
    if (trace::lower(field.first) == from) field.first = to;
  }
}

}  // namespace

std::string Spelling::host_for(const trace::Request& request, const std::string& authority) const {
  if (domain.empty()) return authority;
  const wire::S3Request s3 = wire::classify(request);
  return s3.bucket.empty() || s3.operation == wire::Operation::control ? authority : s3.bucket + "." + domain;
}

trace::Request Spelling::spelled(trace::Request request) const {
  if (!token_header.empty()) {
    // A client that signed the usual header gets to send it.
    const auto authorization = wire::parse_authorization(request);
    if (!authorization || !authorization->covers(wire::token_header))
      rename(request.headers, wire::token_header, token_header);
  }
  if (!domain.empty() && request.headers.get("host").value_or("").ends_with("." + domain)) {
    request.target.erase(0, request.target.find_first_of("/?", 1));
    if (!request.target.starts_with('/')) request.target.insert(0, "/");
  }
  return request;
}

trace::Request Spelling::usual(trace::Request request) const {
  if (!token_header.empty()) rename(request.headers, token_header, wire::token_header);
  return request;
}

void Spelling::sign(trace::Request& request, const wire::Credentials& credentials, std::time_t now) const {
  request.headers.erase("authorization");
  trace::Request sent = spelled(request);
  wire::sign(sent, credentials, now);
  request.headers = usual(std::move(sent)).headers;
}

std::optional<std::string> foreign_dialect(const trace::Request& request) {
  const wire::ParsedToken token = wire::token_of(request);
  if (constexpr std::string_view named = "it looks like "; token.problem.starts_with(named)) {
    return fmt::format(
        "the client speaks another dialect, which this suite cannot judge: it sends {}, and not "
        "cuObject's (spec/published.md)",
        token.problem.substr(named.size()));
  }
  if (token.kind != wire::TokenKind::absent) return std::nullopt;
  for (const std::string_view header : other_token_headers) {
    if (!request.headers.has(header)) continue;
    return fmt::format("the client sends its token in {0}, and not in {1}: give --token-header {0} to judge the rest",
                       header, wire::token_header);
  }
  if (!request.headers.has("x-amz-rc-rdma-token")) return std::nullopt;
  return "the client speaks another dialect, which this suite cannot judge: it sends x-amz-rc-rdma-token, for RDMA CM";
}

}  // namespace objwire::run
