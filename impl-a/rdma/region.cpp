#include "rdma/region.hpp"

namespace objwire::rdma {
namespace {

constexpr int kWritable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
// Keeping a pointer's offset within 2 MiB lets the card use huge pages.
constexpr std::uint64_t kAlignment = 2 * kMiB;

// Starts at random, far above any pointer, so that a later process does not repeat this one's addresses either.
Result<std::uint64_t> fresh_address(std::uintptr_t pointer, std::uint64_t size) {
  static std::mutex mutex;
  static std::uint64_t next = (1ULL << 60) + (random_number() >> 3) / kAlignment * kAlignment;
  const std::lock_guard lock(mutex);
  const std::uint64_t span = (size / kAlignment + 3) * kAlignment;
  if (!fits(next, span, INT64_MAX)) return fail(ErrorKind::rdma, "no fresh remote address is left");
  return std::exchange(next, next + span) + pointer % kAlignment;
}

}  // namespace

Result<LocalRegion> LocalRegion::create(DevicePtr device, Bytes bytes, bool writable) {
  auto* start = const_cast<std::byte*>(bytes.data());
  const int access = IBV_ACCESS_RELAXED_ORDERING | (writable ? IBV_ACCESS_LOCAL_WRITE : 0);
  ibv_mr* region =
      ibv_reg_mr_iova2(device->domain(), start, bytes.size(), reinterpret_cast<std::uintptr_t>(start), access);
  if (!region) return os_error(errno == ENOMEM ? ErrorKind::busy : ErrorKind::rdma, "cannot register memory", errno);
  return LocalRegion(std::move(device), Handle<ibv_mr>(region));
}

Result<std::shared_ptr<Grant>> Grant::create(DevicePtr device, const Buffer& buffer, Direction direction,
                                             Ordering ordering) {
  const int rights = direction == Direction::get ? kWritable : IBV_ACCESS_REMOTE_READ;
  return create(std::move(device), buffer, rights | (ordering == Ordering::relaxed ? IBV_ACCESS_RELAXED_ORDERING : 0));
}

Result<std::shared_ptr<Grant>> Grant::create_both_ways(DevicePtr device, const Buffer& buffer) {
  return create(std::move(device), buffer, kWritable | IBV_ACCESS_REMOTE_READ);
}

Result<std::shared_ptr<Grant>> Grant::create(DevicePtr device, const Buffer& buffer, int access) {
  auto self = std::make_shared<Grant>();
  self->device_ = std::move(device);
  self->start_ = reinterpret_cast<std::uintptr_t>(buffer.data);
  std::optional<DmaBuf> dma_buf;
  if (buffer.kind) dma_buf = TRY(buffer.kind->dma_buf(buffer.data, buffer.size));
  const std::uint64_t address = TRY(fresh_address(dma_buf ? dma_buf->offset : self->start_, buffer.size));
  ibv_pd* domain = self->device_->domain();
  ibv_mr* region = nullptr;
  if (dma_buf) region = ibv_reg_dmabuf_mr(domain, dma_buf->offset, buffer.size, address, dma_buf->fd, access);
  if (!region && (!dma_buf || dma_buf->try_addresses)) {
    region = ibv_reg_mr_iova2(domain, buffer.data, buffer.size, address, access);
  }
  self->region_ = TRY(own(region, "cannot register the buffer"));
  self->remote_start_ = address;
  self->rkey_ = self->region_->rkey;
  return self;
}

Segment Grant::segment_for(const Buffer& window) const {
  return {remote_start_ + (reinterpret_cast<std::uintptr_t>(window.data) - start_), window.size, rkey_};
}

Result<void> Grant::revoke() {
  const std::lock_guard lock(mutex_);
  revoked_ = true;
  if (region_) TRY(check(ibv_dereg_mr(region_.get()), "cannot deregister the buffer"));
  std::ignore = region_.release();
  return {};
}

}  // namespace objwire::rdma
