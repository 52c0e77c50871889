// The client's side of the control exchange: sessions, RC connections, fences and the end of a queue.
#pragma once

#include <mutex>

#include "client/paths.hpp"
#include "client/requester.hpp"
#include "protocol/control.hpp"

namespace b {

struct RcConnection {
  std::unique_ptr<verbs::Responder> queue_pair;
  uint32_t number = 0;
  std::atomic<bool> used = false;  ///< Whether a token has named it.
};

/// Says why there is no connection.
struct ConnectFailed : std::runtime_error {
  using runtime_error::runtime_error;
};

struct ClientSession {
  std::string access_key;
  std::string name;
  std::string instance;
  uint64_t max_transfer_bytes = 0;
  // What the server offers and the caller allows (HEL-2).
  bool ow1_over_dc = false;
  bool ow1_over_rc = false;
  std::set<std::string> features;  ///< Of fence, batch and queue.

  std::atomic<uint64_t> last_sequence = 0;
  std::atomic<bool> forgotten = false;  ///< The server has said that it does not know the session.
  std::map<const Path*, std::shared_ptr<RcConnection>> connections;  ///< Guarded by Extensions.
};

struct ControlAnswer {
  int status = 0;           ///< 0 if none came.
  control::BodyUnion body;  ///< Empty unless the response is a control answer.
};

/// Whether the status of a response, or 0 for none, says nothing of what the server can do (spec/hello.md).
inline bool is_passing_failure(int status) {
  return status == 0 || status == 408 || status == 429 || (status >= 500 && status != 501);
}

/// Thread-safe. Calls that need the same session or connection wait for the first to make it.
class Extensions {
 public:
  Extensions(const ClientOptions& options, const Requester& requester) : options_(options), requester_(requester) {}
  /// Disconnects (RC-8).
  ~Extensions();

  /// Says Hello if there is no session. Null if the endpoint has no extensions, or after a passing failure.
  std::shared_ptr<ClientSession> session(const Deadline& deadline);
  /// Whether the endpoint is known to have none, or the caller allows none.
  bool absent() const;
  /// Connects if there is no connection, or if the port's address or MTU has changed. Throws ConnectFailed.
  std::shared_ptr<RcConnection> connection(const std::shared_ptr<ClientSession>& session, const Path& path,
                                           const Deadline& deadline);
  /// Whether a fence of the token was clean (FEN-7). It takes a second at most.
  bool fence(const ClientSession& session, uint64_t sequence) const;
  /// Sends CloseQueue, whatever comes of it. It takes a second at most.
  void close_queue(const ClientSession& session, uint64_t sequence) const;
  /// Sends a control request once. Throws a Failure if no response comes.
  ControlAnswer exchange(const std::string& message, const ClientSession* session, const Deadline& deadline) const;

  /// For when the server has said that they are gone.
  void forget(const std::shared_ptr<ClientSession>& session);
  void forget(ClientSession& session, const std::shared_ptr<RcConnection>& connection);

 private:
  /// Like exchange(), for a request that a server answers at once. It waits a few seconds, and throws no Failure.
  ControlAnswer ask(const std::string& message, const ClientSession* session, const Deadline& deadline) const;
  std::shared_ptr<RcConnection> connect(const std::shared_ptr<ClientSession>& session, const verbs::Device& device,
                                        const Deadline& deadline);
  void disconnect(const ClientSession& session, uint32_t number) const;
  std::unique_lock<std::timed_mutex> take_turn(const Deadline& deadline);

  const ClientOptions& options_;
  const Requester& requester_;
  std::timed_mutex turn_;     // Held across a Hello or a Connect.
  mutable std::mutex mutex_;  // Guards what follows, and is never held while waiting.
  std::shared_ptr<ClientSession> session_;
  std::optional<std::string> refused_key_;  // The access key for which the endpoint has no extensions.
};

}  // namespace b
