// IP addresses and ports, and the devices and paths behind them.
#include <netdb.h>

#include <bit>
#include <cstring>

#include "manager.hpp"

namespace objwire::nic::cm {
namespace {

constexpr unsigned first_ephemeral_port = 32768;
constexpr unsigned ephemeral_ports = 28000;

struct AddressInfo : rdma_addrinfo {
  sockaddr_storage source{};
  sockaddr_storage destination{};
};

socklen_t size_of(const sockaddr& address) {
  return address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

// The port is at the same place in both families.
std::uint16_t port_of(const sockaddr& address) { return ntohs(reinterpret_cast<const sockaddr_in&>(address).sin_port); }

/// Each port has two numbers for each device, one for each family. A wildcard address takes them all, and one more.
constexpr std::uint64_t numbers_of_port = std::uint64_t{2} * max_devices + 1;

std::uint64_t first_number(const Identifier& id, unsigned port) {
  return (std::uint64_t{id.ps} << 16U | port) * numbers_of_port;
}

bool is_held_by_wildcard(const Manager& manager, const Identifier& id, unsigned port) {
  return !manager.directory.reserve(first_number(id, port) + numbers_of_port - 1, 1);
}

Fd reserve_port(const Manager& manager, const Identifier& id, const Gid& gid, unsigned port) {
  const std::uint64_t first = first_number(id, port);
  if (gid == Gid{}) return manager.directory.reserve(first, numbers_of_port);
  return manager.directory.reserve(first + std::uint64_t{2} * id.device + (is_ipv4(gid) ? 0 : 1), 1);
}

void attach_device(const Manager& manager, Identifier& id, const Gid& address) {
  const Topology topology = manager.links().topology;
  const auto device = topology.device_with(address);
  require(device.has_value(), "no device has the address", EADDRNOTAVAIL);
  id.device = *device;
  id.verbs = manager.contexts[*device];
  id.port_num = 1;
  id.route.addr.addr.ibaddr.pkey = 0xffff;
  id.route.addr.addr.ibaddr.sgid = std::bit_cast<ibv_gid>(topology.is_roce() ? address : link_local_gid(*device));
}

/// Gives an identifier with no address, or a wildcard, that of the destination's own device, which is the nearest.
void choose_source(Manager& manager, Identifier& id, const sockaddr& destination) {
  sockaddr_storage source{};
  std::memcpy(&source, &destination, size_of(destination));
  reinterpret_cast<sockaddr_in&>(source).sin_port = id.route.addr.src_sin.sin_port;
  if (!id.reservation) return bind_address(manager, id, reinterpret_cast<sockaddr&>(source));
  id.route.addr.src_storage = source;
  attach_device(manager, id, gid_of(destination));
}

}  // namespace

Gid gid_of(const sockaddr& address) {
  require(address.sa_family == AF_INET || address.sa_family == AF_INET6, "not an IP address", EAFNOSUPPORT);
  if (address.sa_family == AF_INET6)
    return std::bit_cast<Gid>(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  const in_addr& ipv4 = reinterpret_cast<const sockaddr_in&>(address).sin_addr;
  Gid gid{};
  if (ipv4.s_addr != INADDR_ANY) gid[10] = gid[11] = 0xff;
  std::memcpy(&gid[12], &ipv4, sizeof ipv4);
  return gid;
}

void bind_address(Manager& manager, Identifier& id, const sockaddr& address) {
  const Gid gid = gid_of(address);
  require(id.state == Identifier::State::idle && !id.reservation, "the identifier has an address already");
  if (gid != Gid{}) attach_device(manager, id, gid);
  unsigned port = port_of(address);
  if (port != 0) id.reservation = reserve_port(manager, id, gid, port);
  const auto start = static_cast<unsigned>(Clock::now().time_since_epoch().count() % ephemeral_ports);
  for (unsigned tries = 0; port_of(address) == 0 && !id.reservation && tries < ephemeral_ports; ++tries) {
    port = first_ephemeral_port + (start + tries) % ephemeral_ports;
    id.reservation = reserve_port(manager, id, gid, port);
  }
  if (!id.reservation) {
    id.verbs = nullptr;
    // As in Linux, drivers/infiniband/core/cma.c, cma_check_port.
    const bool wildcard = gid == Gid{} || is_held_by_wildcard(manager, id, port);
    refuse(wildcard ? EADDRNOTAVAIL : EADDRINUSE, "the port is in use");
  }
  std::memcpy(&id.route.addr.src_storage, &address, size_of(address));
  id.route.addr.src_sin.sin_port = htons(static_cast<std::uint16_t>(port));
}

void find_path(const Manager& manager, Identifier& id) {
  attach_device(manager, id, gid_of(id.route.addr.src_addr));
  const Topology topology = manager.links().topology;
  const Gid address = gid_of(id.route.addr.dst_addr);
  const auto peer = topology.device_with(address);
  require(peer.has_value(), "no device has the peer's address", EHOSTUNREACH);
  rdma_ib_addr& gids = id.route.addr.addr.ibaddr;
  gids.dgid = std::bit_cast<ibv_gid>(topology.is_roce() ? address : link_local_gid(*peer));
  const std::uint32_t mtu = std::min(topology.ports[id.device].mtu, topology.ports[*peer].mtu);
  id.path = {.dgid = gids.dgid,
             .sgid = gids.sgid,
             .dlid = htons(topology.lid_of(*peer)),
             .slid = htons(topology.lid_of(id.device)),
             .hop_limit = static_cast<std::uint8_t>(topology.is_roce() || topology.grh_required ? 64 : 0),
             .reversible = 1,
             .numb_path = 1,
             .pkey = gids.pkey,
             .mtu = static_cast<std::uint8_t>(std::countr_zero(mtu) - 7)};
}

ibv_ah_attr address_vector(const Manager& manager, const Identifier& id) {
  const Topology topology = manager.links().topology;
  ibv_ah_attr vector{.dlid = ntohs(id.path.dlid), .is_global = id.path.hop_limit > 0, .port_num = 1};
  if (vector.is_global == 0) return vector;
  vector.grh = {.dgid = id.path.dgid, .hop_limit = id.path.hop_limit};
  for (std::uint8_t index = 0; index < topology.valid_gids(); ++index) {
    if (topology.is_roce_v2(index) && topology.gid_at(id.device, index) == std::bit_cast<Gid>(id.path.sgid))
      vector.grh.sgid_index = index;
  }
  return vector;
}

std::string listener_name(const Identifier& id, const sockaddr& address, bool any) {
  const Gid gid = any ? Gid{} : gid_of(address);
  return "cm/" + std::to_string(id.ps) + "-" + std::to_string(port_of(address)) + "-" + gid_text(gid);
}

extern "C" {

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) {
  return locked([&](Manager& manager) {
    require(address != nullptr, "there is no address", EAFNOSUPPORT);
    bind_address(manager, identifier(id), *address);
  });
}

int rdma_resolve_addr(rdma_cm_id* handle, sockaddr* source, sockaddr* destination, int /*timeout_ms*/) {
  const int status = locked([&](Manager& manager) {
    Identifier& id = identifier(handle);
    require(id.state == Identifier::State::idle && destination != nullptr, "the identifier has a peer already");
    if (!id.reservation && source != nullptr && source->sa_family != AF_UNSPEC) bind_address(manager, id, *source);
    const Gid gid = gid_of(*destination);
    const Links links = manager.links();
    const unsigned device = id.verbs != nullptr ? id.device : links.topology.device_with(gid).value_or(0);
    if (!links.resolves(device, gid)) {
      id.report(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
      return;
    }
    if (id.verbs == nullptr) choose_source(manager, id, *destination);
    require(id.route.addr.src_addr.sa_family == destination->sa_family, "the addresses are of different families");
    std::memcpy(&id.route.addr.dst_storage, destination, size_of(*destination));
    find_path(manager, id);
    id.state = Identifier::State::address_resolved;
    id.report(RDMA_CM_EVENT_ADDR_RESOLVED);
  });
  return complete(handle, status);
}

int rdma_resolve_route(rdma_cm_id* handle, int /*timeout_ms*/) {
  const int status = locked([&](Manager&) {
    Identifier& id = identifier(handle);
    require(id.state == Identifier::State::address_resolved, "the address has not been resolved");
    id.route.path_rec = &id.path;
    id.route.num_paths = 1;
    id.state = Identifier::State::route_resolved;
    id.report(RDMA_CM_EVENT_ROUTE_RESOLVED);
  });
  return complete(handle, status);
}

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints, rdma_addrinfo** result) {
  if (node == nullptr && service == nullptr && hints == nullptr) {
    errno = EINVAL;
    return -1;
  }
  const rdma_addrinfo wanted = hints != nullptr ? *hints : rdma_addrinfo{};
  const bool is_passive = (wanted.ai_flags & RAI_PASSIVE) != 0;
  const bool is_datagram = wanted.ai_qp_type == IBV_QPT_UD || wanted.ai_port_space == RDMA_PS_UDP;
  std::unique_ptr<AddressInfo> info(new (std::nothrow) AddressInfo{
      {wanted.ai_flags, wanted.ai_family, is_datagram ? IBV_QPT_UD : IBV_QPT_RC, wanted.ai_port_space}});
  if (!info) return EAI_MEMORY;
  if (info->ai_port_space == 0) info->ai_port_space = is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
  const auto keep = [&](bool is_source, const sockaddr* address) {
    sockaddr_storage& room = is_source ? info->source : info->destination;
    std::memcpy(&room, address, size_of(*address));
    (is_source ? info->ai_src_addr : info->ai_dst_addr) = reinterpret_cast<sockaddr*>(&room);
    (is_source ? info->ai_src_len : info->ai_dst_len) = size_of(*address);
    info->ai_family = address->sa_family;
  };
  if (wanted.ai_src_len > 0) keep(true, wanted.ai_src_addr);
  if (wanted.ai_dst_len > 0) keep(false, wanted.ai_dst_addr);
  if (node != nullptr || service != nullptr) {
    const addrinfo query{
        .ai_flags = (is_passive ? AI_PASSIVE : 0) | ((wanted.ai_flags & RAI_NUMERICHOST) != 0 ? AI_NUMERICHOST : 0),
        .ai_family = wanted.ai_family,
        .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int code = ::getaddrinfo(node, service, &query, &found)) return code;
    keep(is_passive, found->ai_addr);
    ::freeaddrinfo(found);
  }
  *result = info.release();
  return 0;
}

void rdma_freeaddrinfo(rdma_addrinfo* info) { delete static_cast<AddressInfo*>(info); }

__be16 rdma_get_src_port(rdma_cm_id* id) { return id->route.addr.src_sin.sin_port; }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return id->route.addr.dst_sin.sin_port; }

}  // extern "C"
}  // namespace objwire::nic::cm
