#include "server/slots.hpp"

namespace objwire::server {
namespace {

// A connection keeps its place for this long while a request's head is awaited...
constexpr Duration kIdleGrace{250};
// ...and in a request, for as long as it moves kProgress bytes in each kServingGrace.
constexpr Duration kServingGrace{1000};
constexpr std::uint64_t kProgress = 256 * kKiB;

constexpr Duration kAcquirePatience = kServingGrace + kIdleGrace;
// An evicted connection's thread needs only to be scheduled.
constexpr Duration kEvictionPatience{5000};
constexpr Duration kRecheck{20};

}  // namespace

class ConnectionSlot::WatchedStream final : public http::Stream {
 public:
  WatchedStream(ConnectionSlot& slot, std::unique_ptr<Stream> stream) : slot_(slot), stream_(std::move(stream)) {}

  Result<std::size_t> read_some(MutableBytes to, const Deadline& deadline) override {
    slot_.begin_wait(*stream_);
    auto count = stream_->read_some(to, deadline);
    TRY(slot_.end_wait(count ? *count : 0));
    return count;
  }

  Result<void> write(Bytes bytes, const Deadline& deadline) override {
    while (!bytes.empty()) {
      // A last piece of a few bytes would cost a packet of its own.
      const Bytes piece = bytes.size() < 2 * kProgress ? bytes : bytes.first(kProgress);
      slot_.begin_wait(*stream_);
      const auto written = stream_->write(piece, deadline);
      TRY(slot_.end_wait(piece.size()));
      TRY(written);
      bytes = bytes.subspan(piece.size());
    }
    return {};
  }

  void end_writing() override { stream_->end_writing(); }
  void interrupt() override { stream_->interrupt(); }
  bool readable() override { return stream_->readable(); }

 private:
  ConnectionSlot& slot_;
  std::unique_ptr<Stream> stream_;
};

std::unique_ptr<http::Stream> ConnectionSlot::watch(std::unique_ptr<http::Stream> stream) {
  return std::make_unique<WatchedStream>(*this, std::move(stream));
}

void ConnectionSlot::set_serving(bool serving) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(serving_, serving) == serving) return;
  waited_ = {};
  moved_ = 0;
}

void ConnectionSlot::begin_wait(http::Stream& stream) {
  const std::lock_guard lock(mutex_);
  waiting_ = &stream;
  waiting_since_ = Clock::now();
}

Result<void> ConnectionSlot::end_wait(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  waiting_ = nullptr;
  waited_ += Clock::now() - waiting_since_;
  moved_ += bytes;
  if (serving_ && moved_ >= kProgress) {
    waited_ = {};
    moved_ = 0;
  }
  if (evicted_) return fail(ErrorKind::timed_out, "the connection was slow, and another client needed its place");
  return {};
}

std::optional<ConnectionSlot::Rank> ConnectionSlot::rank_locked() const {
  if (!waiting_) return std::nullopt;
  const auto waited = waited_ + (Clock::now() - waiting_since_);
  if (waited < (serving_ ? kServingGrace : kIdleGrace)) return std::nullopt;
  return Rank{!serving_, waited};
}

std::optional<ConnectionSlot::Rank> ConnectionSlot::rank() {
  const std::lock_guard lock(mutex_);
  return evicted_ ? std::nullopt : rank_locked();
}

bool ConnectionSlot::evict() {
  const std::lock_guard lock(mutex_);
  if (!rank_locked()) return false;
  evicted_ = true;
  waiting_->interrupt();
  return true;
}

bool ConnectionSlots::evict_one() {
  ConnectionSlot* worst = nullptr;
  std::optional<ConnectionSlot::Rank> worst_rank;
  for (ConnectionSlot& slot : slots_) {
    if (const auto rank = slot.rank(); rank > worst_rank) std::tie(worst, worst_rank) = std::pair(&slot, rank);
  }
  return worst && worst->evict();
}

ConnectionSlots::Lease ConnectionSlots::acquire(const Signal& stop) {
  std::unique_lock lock(mutex_);
  const auto has_room = [&] { return slots_.size() < limit_; };
  const auto give_up = Clock::now() + (saturated_ ? Duration::zero() : kAcquirePatience);
  while (!has_room() && !stop.raised()) {
    const bool evicted = evict_one();
    if (!evicted && Clock::now() >= give_up) break;
    freed_.wait_for(lock, evicted ? kEvictionPatience : kRecheck, has_room);
  }
  saturated_ = !has_room();
  if (saturated_) return nullptr;
  const auto slot = slots_.emplace(slots_.end());
  lock.unlock();
  return {&*slot, [this, slot](ConnectionSlot*) {
            const std::lock_guard releasing(mutex_);
            slots_.erase(slot);
            freed_.notify_one();
          }};
}

}  // namespace objwire::server
