// One instance's sessions, with their replay windows, connections and fences. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <set>

#include "bindings/ow1/control.hpp"
#include "peers/server/mover.hpp"

namespace objwire::peers {

class Session {
 public:
  static constexpr std::uint32_t replay_window = 4096;
  static constexpr std::uint32_t max_connections = 16;

  Session(std::string session_name, std::string owner) : name(std::move(session_name)), access_key(std::move(owner)) {}

  /// Marks the number as used. If it was unused, its token is running until finish().
  bool start(std::uint64_t sequence);
  void finish(std::uint64_t sequence, bool failed);
  /// Marks the number as used, whatever its state.
  void mark_spent(std::uint64_t sequence);
  bool is_fenced(std::uint64_t sequence);
  control::FenceOutcome fence(const std::vector<std::uint64_t>& sequences, io::Deadline deadline);

  /// The new connection's number, or 0 if the session has all that it may.
  std::uint32_t add_connection(std::shared_ptr<Channel> channel);
  /// Null unless it is open.
  std::shared_ptr<Channel> connection(std::uint32_t number);
  /// Closes its connections, and its queues see that it has ended.
  void end();

  const std::string name;
  const std::string access_key;
  std::atomic<bool> ended = false;

 private:
  bool spend(std::uint64_t sequence);
  control::FenceOutcome state_of(const std::vector<std::uint64_t>& sequences) const;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::uint64_t floor_ = 1;
  std::set<std::uint64_t> spent_;
  std::set<std::uint64_t> failed_;
  std::map<std::uint64_t, bool> running_;  // Whether each is fenced.
  std::map<std::uint32_t, std::shared_ptr<Channel>> connections_;
  std::uint32_t last_connection_ = 0;
};

/// A running token.
struct RunningToken {
  RunningToken(std::shared_ptr<Session> owner, std::uint64_t number) : session(std::move(owner)), sequence(number) {}
  RunningToken(const RunningToken&) = delete;
  ~RunningToken() { session->finish(sequence, failed); }

  std::shared_ptr<Session> session;
  std::uint64_t sequence;
  bool failed = false;
};

class Sessions {
 public:
  Sessions() { restart(); }

  std::string instance();
  /// Ends the least recently used session if there are too many.
  std::shared_ptr<Session> open(const std::string& access_key);
  /// Null unless it is open.
  std::shared_ptr<Session> find(const std::string& name);
  void restart();

 private:
  std::mutex mutex_;
  std::string instance_;
  std::deque<std::shared_ptr<Session>> open_;  // Most recently used first.
};

}  // namespace objwire::peers
