// Devices and registrations.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "io/verbs_handles.hpp"

namespace objwire::io {
namespace {

bool is_link_local(const wire::Gid& gid) { return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80; }

void find_sources(Device::Handles& device) {
  const bool roce = device.port.link_layer == IBV_LINK_LAYER_ETHERNET;
  const std::optional<int> chosen = device.options.gid_index;
  for (int index = 0; index < std::min(device.port.gid_tbl_len, 256); ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(device.context.get(), device.options.port, index, &entry, 0) != 0) continue;
    if (chosen ? index != *chosen : roce && entry.gid_type != IBV_GID_TYPE_ROCE_V2) continue;
    const bool global = roce || chosen.has_value() || (device.port.flags & IBV_QPF_GRH_REQUIRED) != 0;
    wire::QueuePairAddress address{0, roce ? std::uint16_t{0} : device.port.lid, global};
    std::ranges::copy(entry.gid.raw, address.gid.begin());
    auto& best = device.sources[static_cast<int>(family_of(address))];
    if (!best || (roce && is_link_local(best->address.gid) && !is_link_local(address.gid))) {
      best = {static_cast<std::uint8_t>(index), address};
    }
  }
}

std::unique_ptr<Device::Handles> open_device(ibv_device* listed, const VerbsOptions& options) {
  auto device = std::make_unique<Device::Handles>();
  device->options = options;
  device->name = ibv_get_device_name(listed);
  device->context.reset(made(ibv_open_device(listed), ("open the RDMA device " + device->name).c_str()));
  device->domain.reset(made(ibv_alloc_pd(device->context.get()), "make a protection domain"));
  check(ibv_query_port(device->context.get(), options.port, &device->port),
        fmt::format("query port {} of {}", options.port, device->name).c_str());
  if (options.mtu) device->port.active_mtu = static_cast<ibv_mtu>(std::countr_zero(*options.mtu) - 7);
  if (options.pkey_index >= device->port.pkey_tbl_len)
    throw Error(
        fmt::format("{} has no partition key at index {}: correct --pkey-index", device->name, options.pkey_index));
  ibv_device_attr limits{};
  check(ibv_query_device(device->context.get(), &limits), "query an RDMA device");
  device->read_depth =
      static_cast<std::uint8_t>(std::clamp(std::min(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom), 1, 16));
  device->model =
      fmt::format("vendor {:#x}, part {}, firmware {}", limits.vendor_id, limits.vendor_part_id, limits.fw_ver);
  device->has_dc = mlx5dv_is_supported(listed);
  find_sources(*device);
  return device;
}

// Not every mlx5 device has DC: a bond of two ports can refuse it.
bool can_make_dc_target(const std::shared_ptr<Device>& device) try {
  const DcTarget trial(device, device->address(Family::ipv4) ? Family::ipv4 : Family::ipv6);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

Family family_of(const wire::QueuePairAddress& address) {
  return address.lid != 0 || wire::is_ipv4(address.gid) ? Family::ipv4 : Family::ipv6;
}

int access_flags(RemoteAccess access) {
  const bool read = access == RemoteAccess::read || access == RemoteAccess::both;
  const bool write = access == RemoteAccess::write || access == RemoteAccess::both;
  return (read ? IBV_ACCESS_REMOTE_READ : 0) | (write ? IBV_ACCESS_REMOTE_WRITE : 0);
}

const Device::Handles::Source& Device::Handles::source(Family family) const {
  const auto& found = sources[static_cast<int>(family)];
  if (!found) throw Error(fmt::format("{} has no RoCE v2 GID for IPv{}", name, family == Family::ipv4 ? 4 : 6));
  return *found;
}

ibv_ah_attr Device::Handles::route(Family family, const wire::QueuePairAddress& peer) const {
  const bool global = peer.global || (port.flags & IBV_QPF_GRH_REQUIRED) != 0;
  ibv_ah_attr attributes{.dlid = peer.lid, .sl = options.service_level, .is_global = global, .port_num = options.port};
  if (global) {
    std::ranges::copy(peer.gid, attributes.grh.dgid.raw);
    attributes.grh.sgid_index = source(family).gid_index;
    attributes.grh.hop_limit = options.hop_limit;
    attributes.grh.traffic_class = options.traffic_class;
  }
  return attributes;
}

std::vector<std::shared_ptr<Device>> Device::open_all(const VerbsOptions& options) {
  int count = 0;
  const Owned<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&count));
  const std::span<ibv_device*> listed(list.get(), list ? count : 0);
  std::vector<std::shared_ptr<Device>> devices;
  const auto add = [&](ibv_device* device) {
    const auto& opened = devices.emplace_back(new Device(open_device(device, options)));
    opened->handles_->has_dc = can_make_dc_target(opened);
  };
  if (options.devices.empty()) std::ranges::for_each(listed, add);
  for (const std::string& name : options.devices) {
    const auto found = std::ranges::find(listed, name, ibv_get_device_name);
    if (found == listed.end()) throw Error(fmt::format("there is no RDMA device {}: ibv_devices lists them", name));
    add(*found);
  }
  return devices;
}

Device::Device(std::unique_ptr<Handles> handles) : handles_(std::move(handles)) {}
Device::~Device() = default;

const std::string& Device::name() const { return handles_->name; }
bool Device::has_dc() const { return handles_->has_dc; }
std::string Device::model() const { return handles_->model; }
bool Device::is_infiniband() const { return handles_->port.link_layer != IBV_LINK_LAYER_ETHERNET; }
bool Device::needs_global_route() const { return (handles_->port.flags & IBV_QPF_GRH_REQUIRED) != 0; }
std::uint16_t Device::mtu() const { return static_cast<std::uint16_t>(128 << handles_->port.active_mtu); }
std::uint8_t Device::read_depth() const { return handles_->read_depth; }

bool Device::link_is_up() const {
  ibv_port_attr port{};
  return ibv_query_port(handles_->context.get(), handles_->options.port, &port) == 0 && port.state == IBV_PORT_ACTIVE;
}

std::optional<wire::QueuePairAddress> Device::address(Family family) const {
  const auto& source = handles_->sources[static_cast<int>(family)];
  return source ? std::optional(source->address) : std::nullopt;
}

std::optional<int> Device::roce_v1_gid_index(Family family) const {
  const auto own = address(family);
  for (int index = 0; own && index < std::min(handles_->port.gid_tbl_len, 256); ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(handles_->context.get(), handles_->options.port, index, &entry, 0) != 0) continue;
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V1 && std::ranges::equal(entry.gid.raw, own->gid)) return index;
  }
  return std::nullopt;
}

struct Region::State {
  std::shared_ptr<Device> device;
  Owned<ibv_mr, ibv_dereg_mr> registration;
  std::uint64_t address = 0;
};

Region::Region(std::shared_ptr<Device> device, char* memory, std::uint64_t length, RemoteAccess access,
               std::optional<std::uint64_t> iova)
    : state_(std::make_unique<State>(std::move(device))) {
  const unsigned flags = access_flags(access) | (access == RemoteAccess::read ? 0 : IBV_ACCESS_LOCAL_WRITE);
  state_->address = iova.value_or(reinterpret_cast<std::uintptr_t>(memory));
  state_->registration.reset(
      made(ibv_reg_mr_iova2(state_->device->handles().domain.get(), memory, length, state_->address, flags),
           "register memory"));
}
Region::Region(Region&&) noexcept = default;
Region& Region::operator=(Region&&) noexcept = default;
Region::~Region() = default;

trace::Segment Region::segment() const {
  return {state_->address, state_->registration->length, state_->registration->rkey};
}
std::uint32_t Region::lkey() const { return state_->registration->lkey; }

}  // namespace objwire::io
