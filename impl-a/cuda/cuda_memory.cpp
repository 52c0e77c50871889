#include "objwire/cuda_memory.hpp"

#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "cuda/driver.hpp"

namespace objwire::cuda {
namespace {

// The driver's numbers for attributes of a pointer, attributes of a device, and their values.
constexpr int kContext = 1, kMemoryType = 2, kSyncMemops = 6, kManaged = 8, kOrdinal = 9, kStart = 11, kSize = 12;
constexpr int kMappingSize = 18, kMappingStart = 19;
constexpr unsigned kContextSyncMemops = 0x80;
constexpr int kFlushOptions = 117, kWriteOrdering = 118, kDmaBufSupported = 124;
constexpr unsigned kDeviceMemory = 2, kNonBlocking = 1;
constexpr int kDmaBufHandle = 1, kFlushByHost = 1, kCurrentContext = 0, kToOwner = 100;

// A range of device memory, and whose it is.
struct Place {
  const Driver& driver;
  Address address = 0;
  Context context = nullptr;
  int device = 0;

  int attribute(int which) const {
    int value = 0;
    return driver.device_attribute(&value, which, device) == 0 ? value : 0;
  }
};

// A program that maps memory itself reserves a range of addresses first, and may leave gaps in it. Returns how many of
// the bytes from `address` are mapped.
std::uint64_t mapped_length(const Driver& driver, Address address, std::uint64_t size) {
  std::uint64_t mapped = 0;
  while (mapped < size) {
    Address start = 0;
    std::size_t length = 0;
    const std::array attributes{kMappingStart, kMappingSize};
    const std::array<void*, attributes.size()> values{&start, &length};
    const Status asked = driver.pointer_attributes(values.size(), attributes.data(), values.data(), address + mapped);
    if (asked != 0 || start + length <= address + mapped) break;
    mapped = start + length - address;
  }
  return mapped;
}

Result<Place> locate(const void* pointer, std::uint64_t size) {
  if (!driver()) {
    return fail(ErrorKind::invalid_argument, "{} is not CUDA device memory: {}", pointer, driver().error().message);
  }
  Place place{*driver(), reinterpret_cast<std::uintptr_t>(pointer)};
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  Address start = 0;
  std::size_t length = 0;
  const std::array attributes{kContext, kMemoryType, kManaged, kOrdinal, kStart, kSize};
  const std::array<void*, attributes.size()> values{
      static_cast<void*>(&place.context), &type, &managed, &ordinal, &start, &length};
  const Status asked = place.driver.pointer_attributes(values.size(), attributes.data(), values.data(), place.address);
  if (asked != 0 || type != kDeviceMemory || managed != 0) {
    return fail(ErrorKind::invalid_argument, "{} is not CUDA device memory: {}", pointer,
                managed != 0 ? "it is managed, and a card cannot pin that" : "give host memory no kind");
  }
  if (!fits(place.address - start, size, length)) {
    return fail(ErrorKind::invalid_argument, "{} bytes at {} run past the end of their device allocation, which has {}",
                size, pointer, length - (place.address - start));
  }
  TRY(place.driver.check(place.driver.device_at(&place.device, ordinal), "cannot find the GPU"));
  // Memory from a pool, or mapped by the program, belongs to no context.
  if (!place.context) place.context = TRY(place.driver.primary_context(ordinal));
  return place;
}

class CudaMemory final : public MemoryKind {
 public:
  Result<void> prepare(const void* address, std::uint64_t size) const override {
    const Place place = TRY(locate(address, size));
    const Entered entered(place.driver, place.context);
    TRY(entered.check());
    if (const std::uint64_t mapped = mapped_length(place.driver, place.address, size); mapped < size) {
      return fail(ErrorKind::invalid_argument, "{} bytes at {} run past the end of their mapped memory, which has {}",
                  size, address, mapped);
    }
    // Without this setting, a cudaMemcpy that has returned may still be running when the card comes.
    const unsigned on = 1;
    if (place.driver.set_pointer_attribute(&on, kSyncMemops, place.address) == 0) return {};
    // Memory that the program has mapped itself does not take it, so the whole context has to.
    unsigned flags = 0;
    if (!place.driver.set_context_flags) {
      return fail(ErrorKind::invalid_argument, "memory from cuMemMap needs a driver for CUDA 12.1 or later");
    }
    TRY(place.driver.check(place.driver.context_flags(&flags), "cannot read the CUDA context's flags"));
    if ((flags & kContextSyncMemops) != 0) return {};
    return place.driver.check(place.driver.set_context_flags(flags | kContextSyncMemops),
                              "cannot make the CUDA context's copies synchronous");
  }

  Result<void> copy_to_host(const void* from, std::span<std::byte> to) const override {
    return copy(from, to.size(), [&](const Place& place, Stream stream) {
      return place.driver.copy_out(to.data(), place.address, to.size(), stream);
    });
  }

  Result<void> copy_from_host(std::span<const std::byte> from, void* to) const override {
    return copy(to, from.size(), [&](const Place& place, Stream stream) {
      return place.driver.copy_in(place.address, from.data(), from.size(), stream);
    });
  }

  Result<std::optional<DmaBuf>> dma_buf(const void* address, std::uint64_t size) const override {
    const Place place = TRY(locate(address, size));
    if (place.attribute(kDmaBufSupported) == 0) return std::nullopt;
    const Entered entered(place.driver, place.context);
    TRY(entered.check());
    // The driver exports whole pages of the host's size.
    const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    const std::uint64_t offset = place.address % page;
    const Address start = place.address - offset;
    int fd = -1;
    if (place.driver.export_range(&fd, start, (offset + size + page - 1) / page * page, kDmaBufHandle, 0) != 0) {
      return std::nullopt;
    }
    // Nothing else says which memory a dma-buf holds. The kernel's accounts show the name, and the emulated NIC needs
    // it.
    ioctl(fd, DMA_BUF_SET_NAME_B, fmt::format("cuda:{:#x}", start).c_str());
    return DmaBuf{.fd = fd, .offset = offset, .keeper = std::make_shared<Descriptor>(fd), .try_addresses = true};
  }

  Result<void> flush(const void* address) const override {
    const Place place = TRY(locate(address, 1));
    // Without the call, the launch of the next kernel is what orders the writes.
    if (place.attribute(kWriteOrdering) >= kToOwner || (place.attribute(kFlushOptions) & kFlushByHost) == 0) return {};
    const Entered entered(place.driver, place.context);
    TRY(entered.check());
    return place.driver.check(place.driver.flush_writes(kCurrentContext, kToOwner), "cannot flush writes to the GPU");
  }

 private:
  // Each copy has a stream to itself, which does not wait for the program's kernels.
  template <typename Start>
  Result<void> copy(const void* address, std::uint64_t size, Start start) const {
    if (size == 0) return {};
    const Place place = TRY(locate(address, size));
    const Entered entered(place.driver, place.context);
    TRY(entered.check());
    std::uint64_t context = 0;
    TRY(place.driver.check(place.driver.context_id(place.context, &context), "cannot identify a CUDA context"));
    Stream stream = take_idle(context);
    if (!stream) TRY(place.driver.check(place.driver.create_stream(&stream, kNonBlocking), "cannot make a stream"));
    const Status started = start(place, stream);
    const Status ended = place.driver.await_stream(stream);
    const std::lock_guard lock(mutex_);
    idle_.emplace(context, stream);
    return place.driver.check(started != 0 ? started : ended, "cannot copy between the host and the GPU");
  }

  Stream take_idle(std::uint64_t context) const {
    const std::lock_guard lock(mutex_);
    const auto found = idle_.extract(context);
    return found ? found.mapped() : nullptr;
  }

  mutable std::mutex mutex_;
  mutable std::multimap<std::uint64_t, Stream> idle_;  // By the context's id, which is never reused. They end with it.
};

}  // namespace
}  // namespace objwire::cuda

const objwire::MemoryKind* objwire::cuda_memory() {
  // Never destroyed, since a client may be a static object too.
  static const auto* const kind = new cuda::CudaMemory;
  return kind;
}
