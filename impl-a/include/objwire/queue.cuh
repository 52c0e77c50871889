// Reads that a kernel starts itself, through a Queue in device memory. For C++20, and compute capability 7.5 or later.
#pragma once

#include <type_traits>

#include "objwire/detail/cache.hpp"
#include "objwire/queue.hpp"

namespace objwire {

/// A handle to pass to kernels by value. The queue's memory has to outlive them, but the queue may close under them.
class DeviceQueue {
 public:
  /// The queue was opened in the memory of the device that runs the kernels. If it is in host memory, every read is
  /// `invalid`.
  explicit DeviceQueue(const Queue& queue) : queue_(queue.layout(detail::CurrentLayout{})) {}

  /// Reads 1 byte to 1 MiB, and waits for it. `destination` may be in global, shared or local memory. Any threads of a
  /// warp may call it. Those that do so together publish their entries as one, and those that want the same block share
  /// one entry. After `ended`, Queue::check() gives the reason.
  __device__ ReadStatus read(std::uint32_t object, std::uint64_t offset, std::uint64_t length,
                             void* destination) const {
    if (!queue_.on_device) return ReadStatus::invalid;
    const unsigned callers = __match_any_sync(__activemask(), reinterpret_cast<detail::Word>(queue_.ending));
    ReadStatus status = detail::check_read(queue_, object, offset, length);
    if (!detail::is_open(queue_)) status = ReadStatus::ended;
    auto* to = static_cast<std::byte*>(destination);
    while (__any_sync(callers, status == ReadStatus::ok && length > 0)) {
      const bool busy = status == ReadStatus::ok && length > 0;
      const detail::Step step = busy ? detail::first_step(queue_, object, offset, length, true) : detail::Step{};
      const auto take = [&](const std::byte* block) { detail::copy(to, block + step.skip, step.wanted); };
      const bool missed = busy && !(queue_.cache_blocks != 0 && detail::CachePlace(queue_, object, step).find(take));
      const unsigned fetchers = __ballot_sync(callers, missed);
      if (missed) status = fetch(fetchers, object, step, take);
      offset += step.wanted;
      to += step.wanted;
      length -= step.wanted;
    }
    return status;
  }

  /// In bytes; 0 for an object that is not readable.
  __device__ std::uint64_t size(std::uint32_t object) const {
    const bool known = queue_.on_device && object < queue_.objects;
    return known && queue_.sizes[object] != detail::kUnreadable ? queue_.sizes[object] : 0;
  }

 private:
  static __device__ int lane() {
    return static_cast<int>((threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32);
  }

  // Spreads the warps of any grid over the rings.
  __device__ unsigned ring_index() const {
    const unsigned warp = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / 32;
    return (warp + blockIdx.x + blockIdx.y + blockIdx.z) % queue_.rings;
  }

  // All of `lanes` call it. Of those that want one block, the lowest owns the entry.
  template <typename Take>
  __device__ ReadStatus fetch(unsigned lanes, std::uint32_t object, const detail::Step& step, const Take& take) const {
    const unsigned sharers = __match_any_sync(lanes, step.offset) & __match_any_sync(lanes, object);
    const int owner = __ffs(static_cast<int>(sharers)) - 1;
    const int leader = __ffs(static_cast<int>(lanes)) - 1;
    const bool owns = lane() == owner;
    const unsigned owners = __ballot_sync(lanes, owns);
    const auto count = static_cast<detail::Word>(__popc(owners));

    const detail::Ring ring(queue_, ring_index());
    const detail::Word first = __shfl_sync(lanes, lane() == leader ? ring.take(count) : 0, leader);
    const detail::Word ticket = first + static_cast<detail::Word>(__popc(owners & ((1U << owner) - 1)));
    if (!__all_sync(lanes, !owns || ring.write(ticket, object, step))) return ReadStatus::ended;
    __syncwarp(lanes);  // Orders the entries before the leader's release.
    if (!__all_sync(lanes, lane() != leader || ring.publish(first, count))) return ReadStatus::ended;

    const ReadStatus status = ring.outcome(ticket);
    if (status == ReadStatus::ok) {
      take(ring.block(ticket));
      if (owns && queue_.cache_blocks != 0)
        detail::CachePlace(queue_, object, step).keep(ring.block(ticket), step.length);
    }
    __syncwarp(lanes);
    if (owns && status != ReadStatus::ended) ring.give_back(ticket);
    return status;
  }

  detail::Layout queue_;
};

/// An object, from `offset` to its end, as an array of `T`.
template <typename T>
class DeviceArray {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= kMaxReadLength);

 public:
  __host__ __device__ DeviceArray(const DeviceQueue& queue, std::uint32_t object, std::uint64_t offset = 0)
      : queue_(queue), object_(object), offset_(offset) {}

  __device__ std::uint64_t size() const {
    const std::uint64_t bytes = queue_.size(object_);
    return bytes > offset_ ? (bytes - offset_) / sizeof(T) : 0;
  }

  /// Reads `count` elements from `index` on, of at most 1 MiB together.
  __device__ ReadStatus read(std::uint64_t index, T* to, std::uint32_t count = 1) const {
    const std::uint64_t offset = index < size() ? offset_ + index * sizeof(T) : ~std::uint64_t{0};
    return queue_.read(object_, offset, count * sizeof(T), to);
  }

 private:
  DeviceQueue queue_;
  std::uint32_t object_;
  std::uint64_t offset_;
};

}  // namespace objwire
