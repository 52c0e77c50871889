// Registered memory.
#pragma once

#include <atomic>
#include <mutex>

#include "base/bytes.hpp"
#include "objwire/memory.hpp"
#include "rdma/device.hpp"

namespace objwire::rdma {

/// Memory that only the local card can reach (SEC-1).
class LocalRegion {
 public:
  /// Fails as `busy` if no more memory can be pinned, and as `rdma` if this memory cannot be.
  static Result<LocalRegion> create(DevicePtr device, Bytes bytes, bool writable);
  std::uint32_t key() const { return region_->lkey; }

 private:
  LocalRegion(DevicePtr device, Handle<ibv_mr> region) : device_(std::move(device)), region_(std::move(region)) {}

  DevicePtr device_;
  Handle<ibv_mr> region_;
};

/// Whether the card's writes may reach memory out of order, which is much faster on some hosts. A queue's readers
/// watch the memory while it is written, so they need the order.
enum class Ordering { relaxed, strict };

/// Remote access to exactly one buffer, in one direction, at addresses that this process never gives out again
/// (REG-2, REG-3, INV-3). It is revoked when destroyed. Safe to use from many threads.
class Grant {
 public:
  static Result<std::shared_ptr<Grant>> create(DevicePtr device, const Buffer& buffer, Direction direction,
                                               Ordering ordering = Ordering::relaxed);
  /// For a queue's ring, which alone is both read and written.
  static Result<std::shared_ptr<Grant>> create_both_ways(DevicePtr device, const Buffer& buffer);

  /// The window has to lie inside the granted buffer.
  Segment segment_for(const Buffer& window) const;
  /// On success, the card refuses every later access. Repeating it is harmless.
  Result<void> revoke();
  bool revoked() const { return revoked_; }

 private:
  static Result<std::shared_ptr<Grant>> create(DevicePtr device, const Buffer& buffer, int access);

  DevicePtr device_;
  std::mutex mutex_;
  Handle<ibv_mr> region_;
  std::atomic<bool> revoked_ = false;
  std::uintptr_t start_ = 0;
  std::uint64_t remote_start_ = 0;
  std::uint32_t rkey_ = 0;
};

}  // namespace objwire::rdma
