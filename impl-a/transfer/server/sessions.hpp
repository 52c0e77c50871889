// Sessions, with their replay windows and RC connections (spec/hello.md).
#pragma once

#include <map>

#include "protocol/ledger.hpp"
#include "protocol/names.hpp"
#include "rdma/initiator.hpp"

namespace objwire::server {

inline constexpr protocol::Limits kLimits{.max_transfer_bytes = protocol::kMaxPutSize,
                                          .max_segments = 16,
                                          .replay_window = 4096,
                                          .session_idle_ms = 600000,
                                          .max_connections = 16,
                                          .connection_idle_ms = 60000,
                                          .max_queues = 16};

/// An open RC connection.
struct Link {
  std::shared_ptr<rdma::Initiator> initiator;
  PortAddress client;
};

/// Safe to use from many threads.
class Session {
 public:
  /// Spends a sequence number. If it was fresh, its token runs until finish().
  bool start(std::uint64_t sequence);
  void spend(std::uint64_t sequence);
  bool is_fenced(std::uint64_t sequence);
  void finish(std::uint64_t sequence, bool failed);
  protocol::FenceOutcome fence(const protocol::Fence& request);

  /// Returns the connection's number. Fails with the typed error `over_limit` or `unknown_session`.
  Result<std::uint32_t> add(Link link);
  std::optional<Link> find(std::uint32_t connection);
  void disconnect(std::uint32_t connection);
  /// Forgets closed connections, closes idle ones, and counts the rest.
  std::size_t sweep(Clock::time_point now);
  void end();
  bool ended() const { return ended_; }

 private:
  struct Connection {
    Link link;
    Clock::time_point used;
  };

  std::mutex mutex_;
  std::condition_variable finished_;
  protocol::Ledger ledger_{kLimits.replay_window};
  std::map<std::uint32_t, Connection> connections_;
  std::uint32_t last_connection_ = 0;
  std::atomic<bool> ended_ = false;
};

/// Safe to use from many threads.
class Sessions {
 public:
  const std::string& instance() const { return instance_; }
  /// Returns the new session's name. Fails with the typed error `busy`.
  Result<std::string> open(const std::string& access_key);
  /// Fails with the typed error `unknown_session`.
  Result<std::shared_ptr<Session>> find(const std::string& name, const std::string& access_key);
  /// Ends what has been idle for too long, and counts the connections that are left.
  std::size_t sweep(Clock::time_point now = Clock::now());

 private:
  struct Entry {
    std::shared_ptr<Session> session;
    std::string access_key;
    Clock::time_point used;
  };

  const std::string instance_ = to_hex(random_bytes(8));
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace objwire::server
