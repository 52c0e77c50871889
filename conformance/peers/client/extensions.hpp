// A client's side of Hello, Connect, Disconnect and Fence. Thread-safe.
#pragma once

#include "bindings/ow1/control.hpp"
#include "peers/client/endpoint.hpp"
#include "peers/client/paths.hpp"

namespace objwire::peers {

struct Connection {
  io::QueuePair queue_pair;
  std::uint32_t number = 0;
  std::atomic<bool> lost = false;
};

struct ClientSession {
  control::WelcomeT welcome;
  std::string access_key;
  std::atomic<std::uint64_t> last_sequence = 0;
  std::atomic<bool> ended = false;
  std::map<const Path*, std::shared_ptr<Connection>> connections;  // Only Extensions touches it.
};

class Extensions {
 public:
  Extensions(const Endpoint& endpoint, std::vector<std::string> allowed)
      : endpoint_(endpoint), allowed_(std::move(allowed)) {}

  /// Says hello if need be. Null means Core, for now or for good.
  std::shared_ptr<ClientSession> session(Call& call);
  /// Whether the caller allows the feature, and the session offers it.
  bool may_use(const ClientSession& session, std::string_view feature) const;
  /// Connects if need be. Null if that fails.
  std::shared_ptr<Connection> connection(Call& call, ClientSession& session, const Path& path);
  /// Whether a fence for the token succeeded.
  bool fence_is_clean(const ClientSession& session, std::uint64_t sequence) const;
  void disconnect_all();

 private:
  std::unique_lock<std::mutex> lock_for(const Call& call);

  const Endpoint& endpoint_;
  std::vector<std::string> allowed_;
  std::mutex control_mutex_;  // Held while one call asks on behalf of all.
  std::shared_ptr<ClientSession> session_;
  std::optional<std::string> refused_key_;  // The credential for which the endpoint has no extensions.
};

}  // namespace objwire::peers
