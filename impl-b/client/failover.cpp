#include "client/failover.hpp"

#include <algorithm>
#include <tuple>

namespace b {

// A failure does not show whether the device or the transport was at fault, so it counts against both. The best
// candidate is the one whose own last failure is the oldest, where none is oldest of all. Ties go to the device whose
// last failure is the oldest, then likewise to the transport, and then to DC. So a failure over DC on the first device
// leads to RC on the second.
Candidate Failover::best(std::span<const Candidate> candidates) const {
  const std::lock_guard lock(mutex_);
  const auto forgotten_before = Clock::now() - memory_;
  const auto last_failure = [&](size_t path, Transport transport) {
    const auto at = failed_at_[path][static_cast<size_t>(transport)];
    return at < forgotten_before ? never : at;
  };
  const size_t paths = failed_at_.size();
  return std::ranges::min(candidates, {}, [&](const Candidate& candidate) {
    const auto [path, transport] = candidate;
    const auto of_device = std::max(last_failure(path, Transport::dc), last_failure(path, Transport::rc));
    auto of_transport = never;
    for (size_t other = 0; other < paths; ++other)
      of_transport = std::max(of_transport, last_failure(other, transport));
    const size_t turn = (path + paths - first_path_) % paths;
    return std::tuple(last_failure(path, transport), of_device, of_transport, transport, turn);
  });
}

void Failover::note_failure(const Candidate& candidate) {
  const std::lock_guard lock(mutex_);
  failed_at_[candidate.path][static_cast<size_t>(candidate.transport)] = Clock::now();
}

void Failover::note_decline(size_t path) {
  const std::lock_guard lock(mutex_);
  first_path_ = (path + 1) % failed_at_.size();
}

}  // namespace b
