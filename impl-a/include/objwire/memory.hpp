// The memory that payloads move to and from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "objwire/result.hpp"

namespace objwire {

struct DmaBuf {
  int fd = -1;                   ///< The memory kind owns it; the client does not close it.
  std::uint64_t offset = 0;      ///< Where the requested address lies in the dma-buf.
  std::shared_ptr<void> keeper;  ///< Dropped once the client no longer needs `fd`.
  bool try_addresses = false;    ///< If the RDMA driver refuses the dma-buf, it may still take the addresses.
};

/// Memory that the CPU must not load from or store to, such as a GPU's. Called from any thread, with addresses anywhere
/// inside a Buffer. A copy has ended when its call returns, whatever the result.
class MemoryKind {
 public:
  virtual ~MemoryKind() = default;
  virtual Result<void> copy_to_host(const void* from, std::span<std::byte> to) const = 0;
  virtual Result<void> copy_from_host(std::span<const std::byte> from, void* to) const = 0;
  /// The dma-buf to register in place of these addresses, or nothing if the RDMA driver takes the addresses.
  virtual Result<std::optional<DmaBuf>> dma_buf(const void* address, std::uint64_t size) const = 0;
  /// The client calls this before any other use of a buffer that is not empty. An error fails the call, with no
  /// fallback.
  virtual Result<void> prepare(const void* /*address*/, std::uint64_t /*size*/) const { return {}; }
  /// Makes what a card has written to the buffer at `address` visible to the device's own programs.
  virtual Result<void> flush(const void* /*address*/) const { return {}; }
};

/// A view of the caller's memory.
struct Buffer {
  void* data = nullptr;
  std::uint64_t size = 0;
  const MemoryKind* kind = nullptr;  ///< Null for ordinary host memory.
};

}  // namespace objwire
