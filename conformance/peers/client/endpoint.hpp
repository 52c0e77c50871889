// Signed HTTP requests to one server, each on a connection of its own. Thread-safe.
#pragma once

#include "peers/client/call.hpp"
#include "wire/sigv4.hpp"

namespace objwire::peers {

class CredentialProvider {
 public:
  explicit CredentialProvider(wire::Credentials credentials) : credentials_(std::move(credentials)) {}

  wire::Credentials get() {
    const std::lock_guard lock(mutex_);
    return credentials_;
  }
  void set(wire::Credentials credentials) {
    const std::lock_guard lock(mutex_);
    credentials_ = std::move(credentials);
  }

 private:
  std::mutex mutex_;
  wire::Credentials credentials_;
};

struct Endpoint {
  /// Nothing if no complete response came before the call's end, or within `limit`.
  std::optional<trace::Response> send(Call& call, trace::Request request, io::Milliseconds limit = {}) const;
  /// For a request that tidies up: it goes out even after the call is cancelled or out of time.
  std::optional<trace::Response> send_cleanup(trace::Request request) const;
  /// Tries again after a transient failure, and throws a Failure unless the status is 2xx.
  trace::Response send_plain(Call& call, const trace::Request& request) const;

  io::Address address;
  CredentialProvider& credentials;
  const ClientPolicy& policy;
  std::string region;  // Empty for that of the credentials.
};

}  // namespace objwire::peers
