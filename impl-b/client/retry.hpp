// The client's one retry policy, after the standard mode of the AWS SDKs.
#pragma once

#include "base/failure.hpp"

namespace b {

/// Whether another attempt may fare better: after a lost connection, throttling or a transient S3 error.
inline bool is_retryable(const Failure& failure) {
  return failure.kind == Failure::Kind::lost || failure.kind == Failure::Kind::transient;
}

/// The pause after `attempts` have failed. It is random, between half its bound and all of it. The bound starts at 100
/// ms and doubles, up to 20 seconds. Unlike the SDKs' pause it is never near 0, so the attempts span a known time.
Clock::duration back_off(int attempts);

/// Counts the attempts at one request, with and without a token.
class Retry {
 public:
  Retry(int max_attempts, const Deadline& deadline) : max_attempts_(max_attempts), deadline_(deadline) {}

  /// Call it after a failed attempt. Pauses and returns true if another is allowed. Throws at the deadline.
  bool again();

  /// Calls `attempt` at least once, and again for as long as it throws a Failure that is retryable.
  template <typename Attempt>
  auto run(Attempt attempt) {
    for (;;) {
      try {
        return attempt();
      } catch (const Failure& failure) {
        if (!is_retryable(failure) || !again()) throw;
      }
    }
  }

 private:
  int max_attempts_;
  Deadline deadline_;
  int failed_ = 0;
};

}  // namespace b
