#include "transfer/server/loans.hpp"

namespace objwire::server {
namespace {

// Mapping and pinning this much of a cached object costs about as much as one small read from its file.
constexpr std::uint64_t kBytesPerRead = 16 * kKiB;
constexpr std::uint64_t kLeastPrice = 256;
constexpr std::size_t kMaxPaying = 4096;
constexpr std::uint64_t kKeptAtOnce = 256 * kMiB;
constexpr std::chrono::seconds kInUse{2};
constexpr std::chrono::minutes kPauseAfterRefusal{1};
constexpr std::chrono::hours kWarningInterval{1};

}  // namespace

Loans::Held Loans::borrow(const rdma::DevicePtr& device, const ObjectName& name, ObjectReader& reader, Range wanted) {
  // An object that is larger than the cache would only flush it.
  const Key key{name.bucket,  name.key, reader.info().size <= capacity_ ? reader.identity() : "",
                device.get(), false,    wanted.offset};
  if (Held held = key.identity.empty() ? nullptr : find(key)) return held;
  return lend(device, key, reader, wanted);
}

Loans::Held Loans::borrow_whole(const rdma::DevicePtr& device, const ObjectName& name, ObjectReader& reader,
                                std::uint64_t reads) {
  const std::uint64_t size = reader.info().size;
  const Key key{name.bucket, name.key, size <= capacity_ ? reader.identity() : "", device.get(), true};
  if (key.identity.empty()) return nullptr;
  if (Held held = find(key)) return held;
  return pay(key, reads, kLeastPrice + size / kBytesPerRead) ? lend(device, key, reader, {0, size}) : nullptr;
}

bool Loans::pay(const Key& key, std::uint64_t reads, std::uint64_t price) {
  const std::lock_guard lock(mutex_);
  if (paid_.size() >= kMaxPaying) paid_.clear();
  return (paid_[key] += reads) >= price && paid_.erase(key) == 1;
}

Loans::Held Loans::lend(const rdma::DevicePtr& device, const Key& key, ObjectReader& reader, Range wanted) {
  if (const std::lock_guard lock(mutex_); Clock::now() < resume_at_) return nullptr;
  auto loan = reader.lend(wanted);
  if (!loan || loan->bytes.size() != wanted.length) return nullptr;
  auto region = rdma::LocalRegion::create(device, loan->bytes, false);
  if (!region) {
    note_refusal(region.error());
    return nullptr;
  }
  Held held = std::make_shared<RegisteredLoan>(wanted, std::move(*loan), std::move(*region));
  if (!key.identity.empty() && is_worth_keeping(key, reader.info().size)) keep(key, held);
  return held;
}

// Pages that are read only once should not stay pinned in bulk. So beyond a small allowance, a range is kept only when
// it is asked for a second time.
bool Loans::is_worth_keeping(const Key& key, std::uint64_t object_size) {
  if (const std::lock_guard lock(mutex_); key.whole || size_ + object_size <= kKeptAtOnce) return true;
  return pay(key, 1, 2);
}

void Loans::note_refusal(const Error& error) {
  ++refusals_;
  const bool out_of_memory = error.kind == ErrorKind::busy;
  // The cache may be what has used up the memory that can be pinned.
  if (out_of_memory) expire(Duration::zero());
  std::unique_lock lock(mutex_);
  // Any other refusal is likely to recur: some kernels cannot pin a read-only mapping of a file at all.
  if (!out_of_memory) resume_at_ = Clock::now() + kPauseAfterRefusal;
  if (Clock::now() < next_warning_) return;
  next_warning_ = Clock::now() + kWarningInterval;
  lock.unlock();
  if (log_) log_("GETs copy their payloads, because the card cannot use the store's own pages: " + error.message);
}

Loans::Held Loans::find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto after = by_key_.upper_bound(key);
  if (after == by_key_.begin()) return nullptr;
  const Entries::iterator entry = std::prev(after)->second;
  const Key& found = entry->key;
  if (found.bucket != key.bucket || found.key != key.key || found.identity != key.identity ||
      found.device != key.device || found.whole != key.whole ||
      key.offset - found.offset >= entry->held->range.length) {
    return nullptr;
  }
  entry->used = Clock::now();
  by_use_.splice(by_use_.end(), by_use_, entry);
  return entry->held;
}

void Loans::keep(const Key& key, const Held& held) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  if (by_key_.contains(key)) return;
  // Streams that go round more than the cache holds would each push out what another is about to need, and none would
  // ever find its pages. So what is in use stays, and the rest is lent for one request at a time.
  const bool full = size_ + held->range.length > capacity_;
  if (full && !key.whole && !by_use_.empty() && Clock::now() < by_use_.front().used + kInUse) return;
  by_key_.emplace(key, by_use_.insert(by_use_.end(), {key, held, Clock::now()}));
  size_ += held->range.length;
  while (size_ > capacity_) drop(by_use_.begin(), dropped);
}

void Loans::drop(Entries::iterator entry, Entries& dropped) {
  size_ -= entry->held->range.length;
  by_key_.erase(entry->key);
  dropped.splice(dropped.end(), by_use_, entry);
}

void Loans::forget(const ObjectName& name) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  for (auto at = by_key_.lower_bound({name.bucket, name.key}); at != by_key_.end();) {
    if (at->first.bucket != name.bucket || (!name.key.empty() && at->first.key != name.key)) break;
    drop((at++)->second, dropped);
  }
}

void Loans::expire(Duration idle) {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  while (!by_use_.empty() && by_use_.front().used + idle <= Clock::now()) drop(by_use_.begin(), dropped);
}

}  // namespace objwire::server
