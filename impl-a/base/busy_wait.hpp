// Polling for a moment before sleeping, while a stream of small requests is busy.
#pragma once

#include <sched.h>

#include "base/deadline.hpp"

namespace objwire {

/// Waking a sleeping thread on an idle core takes longer than the rest of a small request. So a wait first polls, if
/// the one before it was short. It gives the core to any other thread that wants it. For one thread at a time.
class BusyWait {
 public:
  /// Returns whether `ready` became true. If not, the caller sleeps, and then calls woke().
  template <typename Ready>
  bool poll(const Ready& ready) {
    started_ = Clock::now();
    while (was_short_ && Clock::now() < started_ + kLongest) {
      sched_yield();
      if (ready()) return true;
    }
    return false;
  }
  void woke() { was_short_ = Clock::now() < started_ + kLongest; }

 private:
  static constexpr std::chrono::microseconds kLongest{250};

  Clock::time_point started_;
  bool was_short_ = false;
};

}  // namespace objwire
