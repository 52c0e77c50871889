#include "io/stall_detector.hpp"

namespace objwire::io {

StallDetector::StallDetector(Milliseconds shortest)
    : shortest_(shortest), ticker_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          std::this_thread::sleep_for(Milliseconds(20));
          count();
        }
      }) {}

std::uint64_t StallDetector::count() {
  const std::lock_guard lock(mutex_);
  const Deadline now = Clock::now();
  if (now - last_seen_running_ >= shortest_) ++count_;
  last_seen_running_ = now;
  return count_;
}

}  // namespace objwire::io
