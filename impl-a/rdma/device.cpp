#include "rdma/device.hpp"

#include <fcntl.h>
#include <infiniband/mlx5dv.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "rdma/target.hpp"

namespace objwire::rdma {
namespace {

constexpr std::uint8_t kHopLimit = 64;

bool concerns_port(ibv_event_type event) {
  constexpr ibv_event_type kEvents[] = {IBV_EVENT_PORT_ACTIVE, IBV_EVENT_PORT_ERR,          IBV_EVENT_LID_CHANGE,
                                        IBV_EVENT_GID_CHANGE,  IBV_EVENT_CLIENT_REREGISTER, IBV_EVENT_DEVICE_FATAL};
  return std::ranges::count(kEvents, event) > 0;
}

}  // namespace

Result<std::vector<DevicePtr>> Device::open_all(const RdmaConfig& config) {
  if (!config.enabled) return fail(ErrorKind::rdma, "RDMA is switched off");
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count), ibv_free_device_list);
  const std::span present(list.get(), list ? count : 0);
  std::vector<DevicePtr> devices;
  for (const std::string& name : config.devices) {
    const auto found = std::ranges::find_if(present, [&](ibv_device* one) { return name == ibv_get_device_name(one); });
    if (found == present.end()) return fail(ErrorKind::invalid_argument, "there is no RDMA device '{}'", name);
    auto device = open(*found, config);
    if (!device) return fail(ErrorKind::invalid_argument, "{}: {}", name, device.error().message);
    devices.push_back(*device);
  }
  if (!devices.empty()) return devices;
  std::string reasons;
  for (ibv_device* candidate : present) {
    if (auto device = open(candidate, config)) {
      devices.push_back(*device);
    } else {
      reasons += fmt::format("; {}: {}", ibv_get_device_name(candidate), device.error().message);
    }
  }
  if (devices.empty()) return fail(ErrorKind::rdma, "no RDMA device was found{}", reasons);
  return devices;
}

Result<DevicePtr> Device::open(ibv_device* device, const RdmaConfig& config) {
  auto self = std::make_shared<Device>();
  self->name_ = ibv_get_device_name(device);
  self->config_ = config;
  self->context_ = TRY(own(ibv_open_device(device), "cannot open it"));
  self->domain_ = TRY(own(ibv_alloc_pd(self->context()), "cannot allocate a protection domain"));
  ibv_device_attr limits{};
  TRY(check(ibv_query_device(self->context(), &limits), "cannot query it"));
  self->read_depth_ = static_cast<std::uint8_t>(std::min({limits.max_qp_rd_atom, limits.max_qp_init_rd_atom, 16}));
  TRY(check(fcntl(self->context()->async_fd, F_SETFL, O_NONBLOCK), "cannot watch its events"));
  self->port_ = std::make_shared<Port>(TRY(Port::query(self->context(), config)));
  if (self->port_->sources.empty()) return fail(ErrorKind::rdma, "its port has no usable GID");
  // Not every mlx5 card has DC, and only trying tells.
  self->has_dc_ = config.dc && mlx5dv_is_supported(device) && Target::open_dc(self);
  return self;
}

PortPtr Device::port() const {
  const std::lock_guard lock(mutex_);
  for (ibv_async_event event{}; ibv_get_async_event(context(), &event) == 0; ibv_ack_async_event(&event)) {
    stale_ = stale_ || concerns_port(event.event_type);
  }
  if (stale_) {
    auto current = Port::query(context(), config_);
    stale_ = !current;
    port_ = std::make_shared<Port>(current ? std::move(*current) : Port{});
  }
  return port_;
}

int Device::next_completion_vector() const {
  return static_cast<int>(completion_queues_++ % std::max(1, context()->num_comp_vectors));
}

ibv_ah_attr Device::route(const Source& from, const PortAddress& to) const {
  ibv_ah_attr route{
      .dlid = to.lid, .sl = config_.service_level, .is_global = to.gid.has_value(), .port_num = config_.port};
  if (to.gid) {
    route.grh = {.sgid_index = from.gid_index, .hop_limit = kHopLimit, .traffic_class = config_.traffic_class};
    std::memcpy(route.grh.dgid.raw, to.gid->raw.data(), sizeof(Gid));
  }
  return route;
}

}  // namespace objwire::rdma
