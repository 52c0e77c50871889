// Measures the time for which the suite holds up the server under test.
#pragma once

#include <mutex>

#include "io/wait.hpp"

namespace objwire::run {

/// A held RDMA operation keeps one of the server's buffers and queue pairs busy, and other requests may have to wait
/// for those (CON-5), whichever case sent them. That time does not count against the server. Thread-safe.
class HoldClock {
 public:
  void begin_hold() {
    const std::lock_guard lock(mutex_);
    if (holds_++ == 0) since_ = io::Clock::now();
  }

  void end_hold() {
    const std::lock_guard lock(mutex_);
    if (--holds_ == 0) total_ += io::Clock::now() - since_;
  }

  /// For how long, so far, at least one operation has been held.
  io::Clock::duration total() {
    const std::lock_guard lock(mutex_);
    return holds_ == 0 ? total_ : total_ + (io::Clock::now() - since_);
  }

 private:
  std::mutex mutex_;
  unsigned holds_ = 0;
  io::Clock::time_point since_;
  io::Clock::duration total_{};
};

}  // namespace objwire::run
