// A lock that is held across a request, so waiting for it needs a deadline.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/deadline.hpp"

namespace objwire::client {

class Turn {
 public:
  struct End {
    void operator()(Turn* turn) const {
      const std::lock_guard lock(turn->mutex_);
      turn->taken_ = false;
      turn->ended_.notify_one();
    }
  };

  Result<std::unique_ptr<Turn, End>> take(const Deadline& deadline) {
    constexpr Duration kCancelLatency{20};
    std::unique_lock lock(mutex_);
    while (!ended_.wait_for(lock, kCancelLatency, [&] { return !taken_; })) TRY(deadline.check());
    taken_ = true;
    return std::unique_ptr<Turn, End>(this);
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  bool taken_ = false;
};

}  // namespace objwire::client
