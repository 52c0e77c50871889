// Saying hello, and carrying a session's control requests over HTTP (spec/hello.md, spec/control.md).
#pragma once

#include "client/remote.hpp"
#include "transfer/client/session.hpp"

namespace objwire::client {

/// Keeps the current session. Safe to use from many threads.
class Greeter {
 public:
  Greeter(Remote& remote, const Extensions& wanted) : remote_(remote), wanted_(protocol::usable(wanted)) {}

  /// Null if the endpoint has no extensions for this credential. An error is a passing failure.
  Result<std::shared_ptr<Session>> session(const Credentials& credentials, const Deadline& deadline);
  /// Call this only when no call is running.
  void close(const Credentials& credentials);

 private:
  Remote& remote_;
  const Extensions wanted_;
  Turn turn_;
  std::string access_key_;
  std::shared_ptr<Session> session_;
  Clock::time_point ask_again_;
};

}  // namespace objwire::client
