// One server's queues, each served by a thread of its own. Thread-safe.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "bindings/ow1/control.hpp"
#include "peers/peers.hpp"

namespace objwire::peers {

class Queues {
 public:
  ~Queues();

  control::BodyUnion open(Exchange& exchange, const control::OpenQueueT& request);
  void close(const control::CloseQueueT& request);
  /// Stops them all without writing an end code, as a crash would.
  void abandon();

  void steer(Steering steering) { steering_ = steering; }
  Steering steering() const { return steering_; }
  /// Records something that a client did wrong in its ring.
  void note_ring_fault(std::string text);
  std::vector<std::string> ring_faults();

 private:
  struct Served {
    std::shared_ptr<ServerQueue> queue;
    std::jthread thread;
  };

  std::atomic<Steering> steering_ = Steering::serve;
  std::mutex mutex_;
  std::vector<std::string> ring_faults_;
  std::list<Served> queues_;  // Last, so that their threads end first.
};

}  // namespace objwire::peers
