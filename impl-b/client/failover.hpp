// Remembers which transports have failed on which devices, and ranks them: PATH-4, PATH-6 and RC-9.
#pragma once

#include <array>
#include <mutex>
#include <span>
#include <vector>

#include "base/failure.hpp"

namespace b {

enum class Transport { dc, rc };

/// One transport on one device.
struct Candidate {
  size_t path = 0;
  Transport transport = Transport::dc;

  bool operator==(const Candidate&) const = default;
};

/// Thread-safe.
class Failover {
 public:
  /// A failure is forgotten after `memory`, which gives its candidate another trial.
  Failover(size_t paths, Clock::duration memory) : memory_(memory), failed_at_(paths, {never, never}) {}

  /// The best of `candidates`, of which there has to be one.
  Candidate best(std::span<const Candidate> candidates) const;
  void note_failure(const Candidate& candidate);
  /// The next path is preferred from now on, but nothing counts against this one.
  void note_decline(size_t path);

 private:
  static constexpr Clock::time_point never = Clock::time_point::min();

  Clock::duration memory_;
  mutable std::mutex mutex_;
  std::vector<std::array<Clock::time_point, 2>> failed_at_;  // By path, and then by transport.
  size_t first_path_ = 0;
};

}  // namespace b
