#include "rdma/address_handles.hpp"

namespace objwire::rdma {
namespace {

constexpr std::size_t kMaxHandles = 4096;
// A RoCE handle holds the next hop's Ethernet address, which the kernel also checks again after about this long.
constexpr std::chrono::seconds kHandleLifetime{30};

}  // namespace

Result<std::shared_ptr<ibv_ah>> AddressHandles::find(const Source& from, const PortAddress& to) {
  std::unique_lock lock(mutex_);
  if (const auto found = entries_.find(to); found != entries_.end()) {
    const Entry& entry = found->second;
    if (entry.from == from && Clock::now() < entry.made + kHandleLifetime) return entry.handle;
  }
  lock.unlock();
  ibv_ah_attr route = device_->route(from, to);
  const std::shared_ptr<ibv_ah> handle =
      TRY(own(ibv_create_ah(device_->domain(), &route), "cannot find a route to the client"));
  lock.lock();
  if (entries_.size() >= kMaxHandles) entries_.clear();
  entries_[to] = {from, handle, Clock::now()};
  return handle;
}

void AddressHandles::forget(const PortAddress& to) {
  const std::lock_guard lock(mutex_);
  entries_.erase(to);
}

}  // namespace objwire::rdma
