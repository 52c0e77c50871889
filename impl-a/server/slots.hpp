// The server's limited places for connections, and who must give one up when a new client needs it.
//
// No address is trusted or blamed: many clients can share one. What counts is how long a connection has kept the server
// waiting, and time that the server itself spends on a request never counts.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "http/stream.hpp"

namespace objwire::server {

/// One connection's place. It measures the waits of the stream that it wraps.
class ConnectionSlot {
 public:
  /// Connections between requests go first, and then those that have waited longest.
  using Rank = std::pair<bool, Clock::duration>;

  /// Once. The slot outlives the result.
  std::unique_ptr<http::Stream> watch(std::unique_ptr<http::Stream> stream);
  /// True from a request's authentication to its end. So a stranger's requests do not count as use.
  void set_serving(bool serving);

  /// Nothing unless it is waiting for its peer now, and has done so for too long.
  std::optional<Rank> rank();
  /// Breaks the connection, if it still has a rank.
  bool evict();

 private:
  class WatchedStream;
  std::optional<Rank> rank_locked() const;
  void begin_wait(http::Stream& stream);
  /// Fails if the connection has been evicted.
  Result<void> end_wait(std::size_t bytes);

  std::mutex mutex_;
  http::Stream* waiting_ = nullptr;  ///< During a read or write.
  Clock::time_point waiting_since_;
  Clock::duration waited_{};  ///< Since the last progress.
  std::uint64_t moved_ = 0;   ///< Likewise.
  bool serving_ = false;
  bool evicted_ = false;
};

class ConnectionSlots {
 public:
  using Lease = std::shared_ptr<ConnectionSlot>;

  explicit ConnectionSlots(std::size_t limit) : limit_(limit) {}

  /// For one thread. If all are taken it evicts a connection, and may wait about a second for one to qualify. Null if
  /// all are really in use. This object outlives its leases.
  Lease acquire(const Signal& stop);

 private:
  /// Returns whether a slot is about to be freed.
  bool evict_one();

  const std::size_t limit_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::list<ConnectionSlot> slots_;
  bool saturated_ = false;  ///< The last call waited in vain, so the next is refused at once.
};

}  // namespace objwire::server
