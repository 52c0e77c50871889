#include "verbs/address_handles.hpp"

#include "verbs/check.hpp"

namespace b::verbs {

std::shared_ptr<ibv_ah> AddressHandles::find(const std::shared_ptr<const Port>& port, const Address& peer) {
  std::unique_lock lock(mutex_);
  if (const auto found = entries_.find(peer); found != entries_.end() && found->second.port == port) {
    found->second.last_use = ++uses_;
    return found->second.handle;
  }
  lock.unlock();

  const auto route = port->route_to(peer);
  if (!route) return nullptr;
  ibv_ah_attr vector = device_.address_vector(*route, peer);
  ibv_ah* made = ibv_create_ah(device_.domain(), &vector);
  if (!made) fail_look_up("ibv_create_ah", errno);
  std::shared_ptr<ibv_ah> handle(made, ibv_destroy_ah);

  lock.lock();
  entries_[peer] = {port, handle, ++uses_};
  if (entries_.size() > capacity)
    entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
  return handle;
}

void AddressHandles::forget(const Address& peer) {
  const std::lock_guard lock(mutex_);
  entries_.erase(peer);
}

}  // namespace b::verbs
