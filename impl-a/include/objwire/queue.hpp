// Reads that threads start through memory, with no request (spec/queue.md). For kernels, see objwire/queue.cuh.
//
// The server writes only to the queue's own memory, and each reader copies its bytes out. So a destination can be any
// memory, and no late packet can reach it.
#pragma once

#include <chrono>
#include <memory>
#include <span>

#include "objwire/detail/layout.hpp"
#include "objwire/memory.hpp"
#include "objwire/reads.hpp"

namespace objwire {

struct QueueOptions {
  /// From 1 to 16. The server works on rings side by side, and may allow fewer.
  std::uint32_t rings = 1;
  /// The blocks in flight on each ring: a power of two, from 2 (32 for kernels) to 65,536.
  std::uint32_t entries = 1024;
  /// A multiple of 16, up to 1 MiB. Longer reads are split. Kernels and the cache fetch whole blocks, so make it the
  /// size of a usual read.
  std::uint32_t block_size = 4096;
  /// Blocks to keep for later reads, up to 2^30; 0 for no cache.
  std::uint32_t cache_blocks = 0;
  /// How long the queue is wanted for. The server may grant less.
  std::chrono::milliseconds lifetime = std::chrono::hours(1);
  /// How long the opening may take, and a read may wait with no progress; by default the client's time-out. A read that
  /// waits longer ends the queue.
  std::optional<std::chrono::milliseconds> timeout;

  /// The memory that such a queue needs.
  Result<std::uint64_t> memory_size() const;
};

/// From Client::open_queue. Any thread may call it, many at once. Once it has ended, open another.
class Queue {
 public:
  Queue(Queue&&) noexcept;
  Queue& operator=(Queue&&) noexcept;
  /// Calls close().
  ~Queue();

  const std::vector<ObjectState>& objects() const;
  /// The lifetime that the server granted, counted from when the queue opened.
  std::chrono::milliseconds lifetime() const;
  /// The number of rings that the server granted.
  std::uint32_t rings() const;

  /// Starts the reads and waits for them all. The queue has to be in host memory, but `to` need not be. Fails as
  /// `cancelled` if the queue is closed, and as `timed_out` or `rdma` if it has ended otherwise.
  Result<std::vector<ReadStatus>> read(std::span<const Read> reads, const Buffer& to) const;
  /// Fails, with the reason, once the queue is closed or a read has found that it has ended. If its lifetime has
  /// passed, the error's code is "QueueExpired".
  Result<void> check() const;
  /// Ends every waiting read, and takes the queue's memory from the server, within a second or so. That memory may be
  /// freed once those reads, and any kernel that uses the queue, have returned.
  void close();

  class Impl;

 private:
  friend class Client;
  friend class DeviceQueue;
  explicit Queue(std::shared_ptr<Impl> impl);
  const detail::Layout& layout(detail::CurrentLayout version) const;
  std::shared_ptr<Impl> impl_;
};

}  // namespace objwire
