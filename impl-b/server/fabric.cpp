#include "server/fabric.hpp"

namespace b {
namespace {

// Every lane may be waiting on the same RC connection.
constexpr size_t max_lanes = verbs::Initiator::depth;
static_assert(2 * max_lanes <= verbs::Completions::depth);
constexpr int max_completion_queues = 8;

}  // namespace

Fabric::Fabric(std::unique_ptr<verbs::Device> device) : device_(std::move(device)), handles_(*device_) {
  const int count = std::min(device_->completion_vectors(), max_completion_queues);
  for (int i = 0; i < count; ++i) completions_.emplace_back(*device_);
  has_dc_ = verbs::Initiator::supports_dc(completions_.front());
}

/// Whether a lane is idle, after making one if need be. The caller holds the lock.
bool Fabric::ready_a_lane() try {
  if (idle_.empty() && lent_ < max_lanes) idle_.push_back(std::make_unique<Lane>(*device_));
  return !idle_.empty();
} catch (const verbs::Error&) {
  if (lent_ == 0) throw;
  return false;  // The limit on locked memory allows no more, so the transfers share those that exist.
}

Fabric::Loan Fabric::borrow() {
  std::unique_lock lock(mutex_);
  if (!returned_.wait_for(lock, std::chrono::seconds(5), [&] { return ready_a_lane(); })) {
    throw S3Error(503, "SlowDown", "Every staging buffer is busy.");
  }
  Loan loan(idle_.back().release(), [this](Lane* lane) {
    const std::lock_guard relock(mutex_);
    idle_.emplace_back(lane);
    --lent_;
    returned_.notify_one();
  });
  idle_.pop_back();
  ++lent_;
  return loan;
}

}  // namespace b
