// A GPU's memory, as its owner's NIC reaches it. Nothing here waits for a kernel, which may be spinning on these bytes.
#pragma once

#include <map>
#include <optional>

#include "device/cuda.hpp"
#include "link/channel.hpp"

namespace objwire::nic {

/// What copies need in one CUDA context. It is never freed, since that would wait for the context's kernels.
struct CopyEngine {
  const Cuda* cuda = nullptr;
  Cuda::Context context = nullptr;
  Cuda::Stream stream = nullptr;
  void* bounce = nullptr;  // Pinned.
  Cuda::BusId gpu{};
};

/// The device memory behind a region.
struct DeviceRange {
  const CopyEngine* engine = nullptr;
  Cuda::Address start = 0;
  Cuda::Address allocation_start = 0;
  std::uint64_t allocation = 0;  // An id that the process never reuses.
  bool rdma_capable = false;     // The driver says no for pool memory, which a card then cannot pin by its address.

  /// Between `extent` and as many bytes at `address`. The copy has ended on return. Fails if the memory has been freed.
  bool copy(const Extent& extent, Cuda::Address address, bool to_device) const;
  /// How another process can reach `address`, unless the allocation is of a kind that cannot be shared.
  std::optional<LeaseTerms> terms_for(Cuda::Address address) const;
};

/// Finds device memory for registrations. The node's lock guards it.
class DeviceMemory {
 public:
  /// Nothing unless the whole range is in one device allocation.
  std::optional<DeviceRange> at(Cuda::Address address, std::uint64_t length);
  /// Checks the arguments of ibv_reg_dmabuf_mr as the kernel does, and throws.
  DeviceRange in_dma_buf(int fd, std::uint64_t offset, std::uint64_t length, std::uint64_t iova);

 private:
  const CopyEngine& engine_for(const Cuda& cuda, Cuda::Context context, int ordinal);

  std::map<std::uint64_t, CopyEngine> engines_;  // The key is the CUDA context's id.
  std::map<int, Cuda::Context> primaries_;
};

}  // namespace objwire::nic
