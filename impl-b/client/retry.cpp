#include "client/retry.hpp"

#include <algorithm>
#include <thread>

#include "base/digest.hpp"

namespace b {

Clock::duration back_off(int attempts) {
  const uint64_t bound_ms = std::min(100 << std::min(attempts - 1, 8), 20'000);
  return std::chrono::milliseconds(bound_ms - random_number() % (bound_ms / 2 + 1));
}

bool Retry::again() {
  deadline_.check();
  if (++failed_ >= max_attempts_) return false;
  const auto until = Clock::now() + back_off(failed_);
  while (Clock::now() < until) {
    std::this_thread::sleep_until(std::min({until, deadline_.at, Clock::now() + Deadline::tick}));
    deadline_.check();
  }
  return true;
}

}  // namespace b
