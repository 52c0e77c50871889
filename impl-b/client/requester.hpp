// Signs a client's requests, and sends them.
#pragma once

#include "client/options.hpp"
#include "client/retry.hpp"
#include "http/endpoint.hpp"

namespace b {

/// The most that a client reads of an XML answer.
inline constexpr size_t max_document_bytes = 64 << 10;

class Requester {
 public:
  explicit Requester(const ClientOptions& options) : options_(options), endpoint_(options.endpoint, options.ca_file) {}

  /// Sends the request once, and returns as soon as the response's headers have come. `may_resend` is as in
  /// SendOptions.
  Response send(Request request, std::string_view body, const Deadline& deadline, bool may_resend = false) const;
  /// For a request with no token and no body. Returns a 2xx response, or throws once the retry policy gives up.
  Response fetch(const Request& request, const Deadline& deadline) const;
  Retry retry(const Deadline& deadline) const { return {options_.max_attempts, deadline}; }

 private:
  const ClientOptions& options_;
  http::Endpoint endpoint_;
};

/// Throws the S3 error of a response that is not a 2xx (ERR-6).
void require_ok(const Response& response);

}  // namespace b
