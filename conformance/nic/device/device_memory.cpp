#include "device/device_memory.hpp"

#include <cstdlib>
#include <filesystem>

namespace objwire::nic {
namespace {

constexpr std::uint64_t bounce_size = 256 << 10;

/// What the driver knows of an address.
struct Pointer {
  Pointer(const Cuda& cuda, Cuda::Address address) {
    constexpr std::array attributes{1, 2, 7, 8, 9, 11, 12, 15};  // The driver's numbers for the fields, in order.
    const std::array<void*, attributes.size()> values{
        static_cast<void*>(&context), &type, &allocation, &managed, &ordinal, &start, &size, &rdma_capable};
    if (cuda.pointer_attributes(values.size(), attributes.data(), values.data(), address) != 0) type = 0;
  }
  bool is_on_device() const { return type == 2 && managed == 0; }

  Cuda::Context context = nullptr;
  unsigned type = 0;
  std::uint64_t allocation = 0;
  unsigned managed = 0;
  int ordinal = 0;
  Cuda::Address start = 0;
  std::size_t size = 0;
  unsigned rdma_capable = 0;
};

bool is_allocated(const DeviceRange& range) {
  const Pointer now(*range.engine->cuda, range.start);
  return now.is_on_device() && now.allocation == range.allocation;
}

}  // namespace

bool DeviceRange::copy(const Extent& extent, Cuda::Address address, bool to_device) const {
  if (!is_allocated(*this)) return false;
  const Cuda& cuda = *engine->cuda;
  const InContext entered(cuda, engine->context);
  if (!entered) return false;
  for (std::uint64_t done = 0; done < extent.length; done += bounce_size) {
    const Extent part{extent.fd, extent.offset + done, std::min(bounce_size, extent.length - done)};
    const iovec bounce{engine->bounce, part.length};
    if (to_device && !part.copy_to({&bounce, 1})) return false;
    const int started = to_device ? cuda.copy_in(address + done, engine->bounce, part.length, engine->stream)
                                  : cuda.copy_out(engine->bounce, address + done, part.length, engine->stream);
    if (cuda.await_stream(engine->stream) != 0 || started != 0) return false;
    if (!to_device && !part.fill_from({&bounce, 1})) return false;
  }
  return true;
}

std::optional<LeaseTerms> DeviceRange::terms_for(Cuda::Address address) const {
  if (!is_allocated(*this)) return std::nullopt;
  const InContext entered(*engine->cuda, engine->context);
  Cuda::IpcHandle handle{};
  if (!entered || engine->cuda->share(&handle, allocation_start) != 0) return std::nullopt;
  return LeaseTerms{engine->gpu, handle.bytes, allocation, address - allocation_start};
}

const CopyEngine& DeviceMemory::engine_for(const Cuda& cuda, Cuda::Context context, int ordinal) {
  int device = 0;
  std::uint64_t id = 0;
  require(cuda.device_at(&device, ordinal) == 0, "cannot find the GPU", EFAULT);
  if (context == nullptr) {  // Memory from a pool, or mapped by the program, belongs to no context.
    Cuda::Context& primary = primaries_[ordinal];
    const bool lives = primary != nullptr && cuda.context_id(primary, &id) == 0;
    require(lives || cuda.retain_primary(&primary, device) == 0, "cannot make a CUDA context", ENOMEM);
    context = primary;
  }
  const InContext entered(cuda, context);
  require(entered && cuda.context_id(context, &id) == 0, "cannot enter the memory's CUDA context", EFAULT);
  CopyEngine& engine = engines_.try_emplace(id, CopyEngine{&cuda, context}).first->second;
  if (engine.bounce != nullptr) return engine;
  cuda.bus_id_of(engine.gpu.data(), static_cast<int>(engine.gpu.size()) - 1, device);
  require((engine.stream != nullptr || cuda.create_stream(&engine.stream, Cuda::non_blocking) == 0) &&
              cuda.allocate_pinned(&engine.bounce, bounce_size, 0) == 0,
          "cannot make a CUDA stream and a pinned buffer", ENOMEM);
  return engine;
}

std::optional<DeviceRange> DeviceMemory::at(Cuda::Address address, std::uint64_t length) {
  const Cuda* cuda = Cuda::present();
  if (cuda == nullptr) return std::nullopt;
  const Pointer first(*cuda, address);
  if (!first.is_on_device() || length > first.size - (address - first.start)) return std::nullopt;
  if (!Pointer(*cuda, address + length - 1).is_on_device()) return std::nullopt;
  return DeviceRange{&engine_for(*cuda, first.context, first.ordinal), address, first.start, first.allocation,
                     first.rdma_capable != 0};
}

DeviceRange DeviceMemory::in_dma_buf(int fd, std::uint64_t offset, std::uint64_t length, std::uint64_t iova) {
  std::error_code error;
  const std::string link = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), error);
  require(!error, "the descriptor is not open", EBADF);
  // The second is how a stand-in for the driver can make one.
  require(link.starts_with("/dmabuf:") || link.starts_with("/memfd:dmabuf:"), "the descriptor is not a dma-buf");
  const std::uint64_t size = checked(::lseek(fd, 0, SEEK_END), "size the dma-buf");
  require(offset <= size && length <= size - offset, "the range runs past the end of the dma-buf");

  // Only the kernel can see which memory a dma-buf holds. Its name may say, or else the IOVA may be the pointer.
  const std::string_view prefix = "dmabuf:cuda:";
  const std::size_t name = link.find(prefix);
  const Cuda::Address address =
      name == std::string::npos ? iova : std::strtoull(&link[name + prefix.size()], nullptr, 16) + offset;
  const auto range = at(address, length);
  require(range.has_value(), "a dma-buf whose name and IOVA give no CUDA address", EOPNOTSUPP);
  return *range;
}

}  // namespace objwire::nic
