#include "common/device.hpp"

#include <algorithm>

#include "common/failure.hpp"

namespace objwire::cuobject {
namespace {

constexpr int addressable_gids = 256;  // An address handle holds the index in one byte.

/// Fills in the device's port and address, if it has one that is wanted.
bool choose_address(Device& device, const std::function<bool(const Gid&)>& is_wanted) {
  ibv_context* const context = device.context.get();
  ibv_device_attr attributes{};
  if (ibv_query_device(context, &attributes) != 0) return false;
  for (unsigned number = 1; number <= attributes.phys_port_cnt; ++number) {
    device.port = static_cast<std::uint8_t>(number);
    ibv_port_attr port{};
    if (ibv_query_port(context, device.port, &port) != 0) continue;
    device.mtu = port.active_mtu;
    for (int index = 0; index < std::min(port.gid_tbl_len, addressable_gids); ++index) {
      ibv_gid_entry entry{};
      if (ibv_query_gid_ex(context, number, index, &entry, 0) != 0 || entry.gid_type != IBV_GID_TYPE_ROCE_V2) continue;
      device.gid_index = static_cast<std::uint8_t>(index);
      std::ranges::copy(entry.gid.raw, device.gid.begin());
      if (is_wanted(device.gid)) return true;
    }
  }
  return false;
}

}  // namespace

std::shared_ptr<Device> Device::open(const std::function<bool(const Gid&)>& is_wanted) {
  int count = 0;
  const Owned<ibv_device*> list(ibv_get_device_list(&count));
  for (int index = 0; list && index < count; ++index) {
    auto device = std::make_shared<Device>();
    device->context.reset(ibv_open_device(list.get()[index]));
    if (!device->context || !choose_address(*device, is_wanted)) continue;
    device->pd.reset(created(ibv_alloc_pd(device->context.get()), "ibv_alloc_pd"));
    return device;
  }
  return nullptr;
}

Owned<ibv_mr> Device::register_memory(void* start, std::size_t size, unsigned access) const {
  require(start != nullptr && size > 0, "the pointer is null, or the size is 0");
  return Owned<ibv_mr>(created(ibv_reg_mr(pd.get(), start, size, access), "ibv_reg_mr"));
}

}  // namespace objwire::cuobject
