#include "verbs/port.hpp"

#include <tuple>

#include "verbs/check.hpp"

namespace b::verbs {
namespace {

std::vector<Route> routes_of(ibv_context* context, const Settings& settings, const ibv_port_attr& port) {
  const bool roce = port.link_layer == IBV_LINK_LAYER_ETHERNET;
  const bool global = roce || settings.gid_index || (port.flags & IBV_QPF_GRH_REQUIRED) != 0;
  std::vector<Route> routes;
  for (int index = 0; index < std::min(port.gid_tbl_len, 256); ++index) {
    // On InfiniBand the port's own GID is the first, and the unused entries read as fe80::.
    if (settings.gid_index ? index != *settings.gid_index : !roce && index != 0) continue;
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context, settings.port, index, &entry, 0) != 0) continue;
    if (roce && !settings.gid_index && entry.gid_type != IBV_GID_TYPE_ROCE_V2) continue;
    if (entry.gid.global.interface_id == 0 && (!roce || entry.gid.global.subnet_prefix == 0)) continue;
    Route route{{roce ? uint16_t{0} : port.lid, global}, static_cast<uint8_t>(index)};
    std::ranges::copy(entry.gid.raw, route.address.gid.begin());
    routes.push_back(route);
  }
  std::ranges::sort(routes, {}, [](const Route& route) {
    return std::tuple(!route.address.ipv4(), route.address.link_local(), route.gid_index);
  });
  return routes;
}

}  // namespace

Port Port::query(ibv_context* context, const Settings& settings) {
  ibv_port_attr port{};
  check(ibv_query_port(context, settings.port, &port), "ibv_query_port");
  return {.active = port.state == IBV_PORT_ACTIVE,
          .grh_required = (port.flags & IBV_QPF_GRH_REQUIRED) != 0,
          .mtu = static_cast<uint16_t>(128 << port.active_mtu),
          .partitions = port.pkey_tbl_len,
          .max_message = port.max_msg_sz,
          .routes = routes_of(context, settings, port)};
}

std::optional<Route> Port::route_to(const Address& peer) const {
  if (!active || (!peer.global && (peer.lid == 0 || grh_required))) return std::nullopt;
  std::optional<Route> best;
  for (const Route& route : routes) {
    if (!route.address.same_link(peer)) continue;
    if (!best || (best->address.link_local() != peer.link_local() && route.address.link_local() == peer.link_local()))
      best = route;
  }
  if (best) best->address.global = peer.global;
  return best;
}

}  // namespace b::verbs
