// Protection domains and registrations.
#include <bit>

#include "abi/boundary.hpp"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

using namespace objwire::nic;

namespace {

constexpr unsigned remote_changes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned remote_access = remote_changes | IBV_ACCESS_REMOTE_READ;
constexpr unsigned known_access = IBV_ACCESS_LOCAL_WRITE | remote_access | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |
                                  IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE;

void log_region(Node& node, EventKind kind, const Region& region, const char* how = "", const FileId& file = {}) {
  node.log(kind, {.address = region.iova, .length = region.length, .rkey = region.rkey}, {.why = how}, region.access,
           {}, file);
}

void check_registration(std::uintptr_t address, std::size_t length, std::uint64_t iova, unsigned access) {
  require((access & IBV_ACCESS_ON_DEMAND) == 0, "on-demand paging", EOPNOTSUPP);
  require((access & ~known_access) == 0, "unknown access flags");
  const bool writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  require(writable || (access & remote_changes) == 0, "remote write access needs local write access");
  require(length > 0 && address + length > address && iova + (length - 1) >= iova, "the range is empty, or wraps");
  require((address - iova) % ::sysconf(_SC_PAGESIZE) == 0, "the IOVA and the address differ in their page offset");
}

std::unique_ptr<Region> make_region(ibv_pd* pd, void* address, std::size_t length, std::uint64_t iova,
                                    unsigned access) {
  check_registration(reinterpret_cast<std::uintptr_t>(address), length, iova, access);
  // mlx5 ignores IBV_ACCESS_ZERO_BASED on a plain region.
  return std::make_unique<Region>(
      Region{{.context = pd->context, .pd = pd, .addr = address, .length = length}, iova, access});
}

/// The driver keeps a stack of freed keys for each device and size class, which all processes share (Linux,
/// hw/mlx5/mr.c, alloc_cacheable_mr). Here only those with one label do, or parallel tests would take each other's
/// keys.
KeyPool key_pool_of(Node& node, const Region& region) {
  const std::uint64_t pages =
      std::max<std::uint64_t>(4, pages_in(region.iova % ::sysconf(_SC_PAGESIZE), region.length));
  return {node.label() != 0 ? node.label() : std::uint64_t{node.id()} << 32U,
          static_cast<std::uint8_t>(Context::of(region.context).device),
          static_cast<std::uint8_t>(std::bit_width(pages - 1)), region.device.has_value()};
}

Region* enrol(Node& node, std::unique_ptr<Region> region, const char* how, const FileId& file = {}) {
  node.attach();
  require((region->access & remote_access) == 0 || !catch_registration(node.directory, node.label()),
          "refused by a trap", ENOMEM);
  region->pool = key_pool_of(node, *region);
  node.memory.add(*region, node.directory);
  ++static_cast<Domain*>(region->pd)->users;
  log_region(node, EventKind::registered, *region, how, file);
  return region.release();
}

}  // namespace

void objwire::nic::revoke(Node& node, const Region& region) {
  if (!node.memory.remove(region)) return;
  node.borrower.forget(region);
  node.responder.interrupt(region.rkey);  // So that every access under the key is logged before its end.
  log_region(node, EventKind::revoked, region);
  Memory::free_key(region, node.directory);
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return verb(__func__, [&] { return new Domain{{.context = context}}; });
}

int ibv_dealloc_pd(ibv_pd* pd) {
  return verb(__func__, [&] {
    const Node::Lock node;
    require(static_cast<Domain*>(pd)->users == 0, "the protection domain is in use", EBUSY);
    delete static_cast<Domain*>(pd);
  });
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, std::size_t length, std::uint64_t iova, unsigned access) {
  return verb("ibv_reg_mr", [&] {
    auto region = make_region(pd, address, length, iova, access);
    const auto start = reinterpret_cast<std::uintptr_t>(address);
    const auto file = check_pinnable(start, length, (access & IBV_ACCESS_LOCAL_WRITE) != 0);
    const Node::Lock node;
    if (file) {
      region->pinned = PinnedPages(start, length);
      return enrol(*node, std::move(region), "", *file);
    }
    if (gpu_feature("peer")) region->device = node->device_memory.at(start, length);
    require(region->device.has_value(), "the memory is not mapped with that access", EFAULT);
    require(region->device->rdma_capable, "the CUDA driver does not call this memory GPUDirect RDMA capable", EFAULT);
    return enrol(*node, std::move(region), "device memory, as peer memory");
  });
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova, int fd,
                          int access) {
  return verb(__func__, [&] {
    require(gpu_feature("dmabuf"), "OBJWIRE_NIC_GPU leaves it out", EOPNOTSUPP);
    require((access & (IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB | IBV_ACCESS_ON_DEMAND)) == 0,
            "access flags that a dma-buf does not take");
    // The real library gives the offset as the region's address.
    auto region = make_region(pd, std::bit_cast<void*>(offset), length, iova, access);
    const Node::Lock node;
    region->device = node->device_memory.in_dma_buf(fd, offset, length, iova);
    return enrol(*node, std::move(region), "device memory, by dma-buf");
  });
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* address, std::size_t length, std::uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, address, length, iova, access);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* address, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, address, length, reinterpret_cast<std::uintptr_t>(address), access);
}

/// Not left to a stub, because its own error code says that the old registration still stands.
int ibv_rereg_mr(ibv_mr* /*mr*/, int /*flags*/, ibv_pd* /*pd*/, void* /*address*/, std::size_t /*length*/,
                 int /*access*/) {
  unsupported(__func__);
  return IBV_REREG_MR_ERR_INPUT;
}

int ibv_dereg_mr(ibv_mr* mr) {
  return verb(__func__, [&] {
    const Node::Lock node;
    revoke(*node, *static_cast<Region*>(mr));
    --static_cast<Domain*>(mr->pd)->users;
    delete static_cast<Region*>(mr);
  });
}

}  // extern "C"
