#include "verbs/device.hpp"

#include <fcntl.h>

#include <atomic>
#include <cstdlib>

#include "base/digest.hpp"
#include "verbs/check.hpp"

namespace b::verbs {
namespace {

/// Takes every event that is waiting, and returns whether one of them may have changed the port.
bool take_port_events(ibv_context* context, uint8_t port) {
  constexpr std::array of_port = {IBV_EVENT_PORT_ACTIVE,      IBV_EVENT_PORT_ERR,   IBV_EVENT_LID_CHANGE,
                                  IBV_EVENT_PKEY_CHANGE,      IBV_EVENT_GID_CHANGE, IBV_EVENT_SM_CHANGE,
                                  IBV_EVENT_CLIENT_REREGISTER};
  bool changed = false;
  for (ibv_async_event event{}; ibv_get_async_event(context, &event) == 0; ibv_ack_async_event(&event)) {
    if (event.event_type == IBV_EVENT_DEVICE_FATAL) changed = true;
    if (std::ranges::count(of_port, event.event_type) > 0 && event.element.port_num == port) changed = true;
  }
  return changed;
}

uint8_t read_depth(int limit) { return static_cast<uint8_t>(std::clamp(limit, 1, 255)); }

/// An I/O virtual address that this process has never used. It has the offset within 2 MiB that `memory` has, or the
/// card could not map huge pages as such.
uint64_t fresh_address(std::span<char> memory) {
  constexpr uint64_t page = 2 << 20;
  static std::atomic<uint64_t> next_page = ((random_number() >> 4) + (uint64_t{1} << 48)) / page;
  return next_page.fetch_add(memory.size() / page + 2) * page + reinterpret_cast<uintptr_t>(memory.data()) % page;
}

unsigned permissions_of(Access access) {
  const unsigned write = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  switch (access) {
    case Access::remote_write: return write;
    case Access::remote_read: return IBV_ACCESS_REMOTE_READ;
    case Access::remote_both: return write | IBV_ACCESS_REMOTE_READ;
    default: return IBV_ACCESS_LOCAL_WRITE;
  }
}

unsigned flags_of(Access access, Ordering ordering) {
  return permissions_of(access) | (ordering == Ordering::relaxed ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0U);
}

/// Memory that stays open to a peer must never go back to its owner (INV-1).
int revoke_or_abort(ibv_mr* region) {
  if (ibv_dereg_mr(region) == 0) return 0;
  fmt::print(stderr, "objwire-b: the card refused to revoke a registration\n");
  std::abort();
}

}  // namespace

Device::Device(Owner<ibv_context> context, Settings settings)
    : settings_(std::move(settings)),
      context_(std::move(context)),
      domain_(own(ibv_alloc_pd(context_.get()), ibv_dealloc_pd, "ibv_alloc_pd")),
      vector_turn_(static_cast<unsigned>(random_number())) {  // So that processes do not all start at one vector.
  ibv_device_attr device{};
  check(ibv_query_device(context_.get(), &device), "ibv_query_device");
  reads_served_ = read_depth(device.max_qp_rd_atom);
  reads_initiated_ = read_depth(device.max_qp_init_rd_atom);
  check(fcntl(context_->async_fd, F_SETFL, O_NONBLOCK), "fcntl");
  port_ = std::make_shared<const Port>(Port::query(context_.get(), settings_));
  if (port_->active && port_->routes.empty()) throw Error(name() + " has no usable GID; check --gid-index");
  if (port_->active && settings_.pkey_index >= port_->partitions) {
    throw Error(fmt::format("--pkey-index is {}, but the last index on {} is {}", settings_.pkey_index, name(),
                            port_->partitions - 1));
  }
  if (!port_->active) fmt::print(stderr, "objwire-b: port {} of {} is not active yet\n", settings_.port, name());
}

std::shared_ptr<const Port> Device::port() const {
  const std::lock_guard lock(port_mutex_);
  if (take_port_events(context(), settings_.port)) port_is_stale_ = true;
  if (!port_is_stale_) return port_;
  Port now;
  try {
    now = Port::query(context(), settings_);
    port_is_stale_ = false;
  } catch (const Error&) {
    now.active = false;  // The port counts as down, and the next call asks again.
  }
  if (now != *port_) port_ = std::make_shared<const Port>(std::move(now));
  return port_;
}

int Device::completion_vectors() const { return std::max(context_->num_comp_vectors, 1); }

int Device::next_vector() const { return static_cast<int>(vector_turn_++ % completion_vectors()); }

bool Device::may_have_dc() const { return mlx5dv_is_supported(context_->device); }

ibv_ah_attr Device::address_vector(const Route& from, const Address& to) const {
  ibv_ah_attr vector{.dlid = to.lid, .sl = settings_.service_level, .is_global = to.global, .port_num = settings_.port};
  if (to.global) {
    vector.grh = {.sgid_index = from.gid_index, .hop_limit = 64, .traffic_class = settings_.traffic_class};
    std::ranges::copy(to.gid, vector.grh.dgid.raw);
  }
  return vector;
}

std::vector<std::unique_ptr<Device>> open_devices(const Settings& settings) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count), ibv_free_device_list);
  std::vector<std::unique_ptr<Device>> devices;
  for (int i = 0; list && i < count; ++i) {
    Settings own_settings = settings;
    own_settings.device = ibv_get_device_name(list.get()[i]);
    if (!settings.device.empty() && settings.device != own_settings.device) continue;
    try {
      devices.push_back(std::make_unique<Device>(
          own(ibv_open_device(list.get()[i]), ibv_close_device, "ibv_open_device"), own_settings));
    } catch (const Error& error) {
      if (!settings.device.empty()) throw;
      fmt::print(stderr, "objwire-b: not using {}: {}\n", own_settings.device, error.what());
    }
  }
  if (devices.empty() && !settings.device.empty()) {
    throw Error("there is no RDMA device " + settings.device + "; ibv_devices lists them");
  }
  std::ranges::stable_partition(devices, [](const auto& device) { return device->port()->usable(); });
  return devices;
}

Region::Region(const Device& device, std::span<char> memory, Access access, Ordering ordering)
    : start_(memory.data()),
      address_(access == Access::local ? reinterpret_cast<uintptr_t>(start_) : fresh_address(memory)),
      region_(own(ibv_reg_mr_iova2(device.domain(), memory.data(), memory.size(), address_, flags_of(access, ordering)),
                  revoke_or_abort, "ibv_reg_mr_iova")) {}

Segment Region::window(std::span<const char> part) const {
  return {address_ + (part.data() - start_), part.size(), region_->rkey};
}

uint32_t Region::local_key() const { return region_->lkey; }

}  // namespace b::verbs
