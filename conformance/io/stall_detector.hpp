// Notices when this process itself does not run, as after Ctrl-Z or while its virtual machine is paused.
#pragma once

#include <cstdint>
#include <mutex>
#include <thread>

#include "io/wait.hpp"

namespace objwire::io {

/// Thread-safe.
class StallDetector {
 public:
  /// A stall is a period of at least `shortest` in which the detector's own thread did not run.
  explicit StallDetector(Milliseconds shortest);

  /// How many stalls there have been. It includes one that has only just ended.
  std::uint64_t count();

 private:
  const Milliseconds shortest_;
  std::mutex mutex_;
  Deadline last_seen_running_ = Clock::now();
  std::uint64_t count_ = 0;
  std::jthread ticker_;
};

}  // namespace objwire::io
