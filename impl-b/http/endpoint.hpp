// An HTTP client with blocking, streaming calls, on libcurl.
#pragma once

#include <memory>
#include <string>

#include "base/failure.hpp"
#include "base/message.hpp"

namespace b::http {

struct SendOptions {
  Deadline deadline;
  /// The longest that one write(), finish() or read() may take.
  Clock::duration patience = std::chrono::hours(24);
  /// Whether to send the request again, unasked, if a reused connection closes before any answer.
  bool may_resend = false;
  /// Whether to open a connection even if an idle one is at hand.
  bool new_connection = false;
};

class ConnectionPool;

/// One scheme, host and port, with its idle connections. Thread-safe.
class Endpoint {
 public:
  /// Throws a Failure unless `url` is http://HOST[:PORT] or https://HOST[:PORT]. Over TLS it trusts only the
  /// certificates in `ca_file`, or the system's if that is empty.
  Endpoint(std::string_view url, std::string ca_file);
  /// The value for the Host header.
  const std::string& host() const { return host_; }

  /// The exchange and its response throw a Failure, of the kind `lost` if the connection is at fault.
  std::unique_ptr<Exchange> begin(const Request& request, const SendOptions& options) const;

 private:
  std::string origin_;
  std::string host_;
  std::string ca_file_;
  std::shared_ptr<ConnectionPool> pool_;
};

}  // namespace b::http
