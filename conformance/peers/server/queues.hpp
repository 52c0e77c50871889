// One server's queues, each served by a thread of its own. Thread-safe.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "bindings/ow1/control.hpp"
#include "peers/peers.hpp"

namespace objwire::peers {

/// Safeguards that a mutant can leave out, and choices that a legal peer can make, where no hook reaches them.
enum class QueueFault : std::uint8_t {
  none,
  reads_entries_with_tail,
  runs_ahead_of_tail,
  skips_flush,
  flushes_first,
  completes_first,
  trusts_tail,
  forgives_tail,
  refuses_full_ring,
  serves_after_close,
  never_expires,
  never_writes_end,
  never_rests,
  never_wakes,
  has_no_limit,
  settles_at_once,
  flushes_by_entry,  // Legal.
  ends_on_close,     // Legal.
};

struct Exchange;

class Queues {
 public:
  static constexpr std::uint32_t max_queues = 8;

  Queues();
  ~Queues();

  control::BodyUnion open(Exchange& exchange, const control::OpenQueueT& request);
  void close(const control::CloseQueueT& request);
  /// Stops them all without a word, as death would.
  void abandon();

  void steer(Steering steering) { steering_ = steering; }
  std::vector<std::string> ring_faults();

 private:
  class Queue;

  std::atomic<Steering> steering_ = Steering::serve;
  std::mutex mutex_;
  std::vector<std::string> ring_faults_;
  std::list<std::shared_ptr<Queue>> queues_;  // Last, so that their threads end first.
};

}  // namespace objwire::peers
