#include "client/target.hpp"

#include <infiniband/mlx5dv.h>

#include "common/failure.hpp"

namespace objwire::cuobject {
namespace {

constexpr std::uint64_t dc_key = 0xffeeddcc;
constexpr unsigned remote_access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

std::uintptr_t end_of(const ibv_mr& registration) { return address_of(registration.addr) + registration.length; }

void make_ready(ibv_qp* target, const Device& device) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.port_num = device.port;
  attributes.qp_access_flags = remote_access;
  check(ibv_modify_qp(target, &attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
        "ibv_modify_qp to INIT");

  attributes.qp_state = IBV_QPS_RTR;
  attributes.path_mtu = device.mtu;
  attributes.min_rnr_timer = 12;
  attributes.ah_attr.port_num = device.port;
  attributes.ah_attr.is_global = 1;
  attributes.ah_attr.grh.sgid_index = device.gid_index;
  attributes.ah_attr.grh.hop_limit = 64;
  check(ibv_modify_qp(target, &attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER),
        "ibv_modify_qp to RTR");
}

}  // namespace

Target& Target::of_process() {
  // It is never destroyed, since a static client or another thread may still use it while the process exits.
  static Target* const target = new Target;
  return *target;
}

Target::Target() : device_(Device::open(is_ipv4)) {
  require(device_ != nullptr, "no RoCE device has an IPv4 address; without a card, run under `objwire exec`", ENODEV);
  ibv_context* const context = device_->context.get();
  cq_.reset(created(ibv_create_cq(context, 1, nullptr, nullptr, 0), "ibv_create_cq"));
  ibv_srq_init_attr receives{.attr = {.max_wr = 1, .max_sge = 1}};
  srq_.reset(created(ibv_create_srq(device_->pd.get(), &receives), "ibv_create_srq"));

  ibv_qp_init_attr_ex attributes{};
  attributes.qp_type = IBV_QPT_DRIVER;
  attributes.send_cq = cq_.get();
  attributes.recv_cq = cq_.get();
  attributes.srq = srq_.get();
  attributes.comp_mask = IBV_QP_INIT_ATTR_PD;
  attributes.pd = device_->pd.get();
  mlx5dv_qp_init_attr dc{};
  dc.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC;
  dc.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
  dc.dc_init_attr.dct_access_key = dc_key;
  qp_.reset(created(mlx5dv_create_qp(context, &attributes, &dc), "mlx5dv_create_qp"));
  make_ready(qp_.get(), *device_);
}

void Target::add(void* start, std::size_t size) {
  const std::lock_guard lock(mutex_);
  require(!registrations_.contains(address_of(start)), "a registration already starts at this address");
  Owned<ibv_mr> registration = device_->register_memory(start, size, IBV_ACCESS_LOCAL_WRITE | remote_access);
  registrations_.emplace(address_of(start), std::move(registration));
}

void Target::remove(const void* start) {
  const std::lock_guard lock(mutex_);
  require(registrations_.erase(address_of(start)) == 1, "no registration starts at this address");
}

/// Registrations may overlap, so the nearest one is not always the one that holds the most.
const ibv_mr* Target::furthest_reaching(std::uintptr_t address) const {
  const ibv_mr* best = nullptr;
  for (const auto& [start, registration] : registrations_) {
    if (start > address) break;
    if (end_of(*registration) > (best != nullptr ? end_of(*best) : address)) best = registration.get();
  }
  return best;
}

std::size_t Target::registered_from(const void* pointer) {
  const std::lock_guard lock(mutex_);
  const ibv_mr* const registration = furthest_reaching(address_of(pointer));
  return registration != nullptr ? end_of(*registration) - address_of(pointer) : 0;
}

Token Target::token(const ibv_mr& registration, std::uintptr_t address, std::size_t size) const {
  require(size <= end_of(registration) - address, "the range ends past the registration", EINVAL);
  return {.address = address,
          .size = static_cast<std::uint32_t>(size),
          .rkey = registration.rkey,
          .dctn = qp_->qp_num,
          .gid = device_->gid};
}

Token Target::token_at_offset(const void* start, std::size_t offset, std::size_t size) {
  const std::lock_guard lock(mutex_);
  const auto found = registrations_.find(address_of(start));
  require(found != registrations_.end(), "no registration starts at this address", EINVAL);
  require(offset <= found->second->length, "the range starts past the registration", EINVAL);
  return token(*found->second, found->first + offset, size);
}

Token Target::token_for_range(const void* pointer, std::size_t size) {
  const std::lock_guard lock(mutex_);
  const ibv_mr* const registration = furthest_reaching(address_of(pointer));
  require(registration != nullptr, "the memory is not registered", EINVAL);
  return token(*registration, address_of(pointer), size);
}

}  // namespace objwire::cuobject
