#include "device/route.hpp"

#include <cstring>
#include <thread>

#include "device/node.hpp"

namespace objwire::nic {
namespace {

constexpr std::chrono::seconds look_up_time{1};
constexpr std::chrono::seconds longest_hold{60};

void obey_trap(const Directory& directory, const Gid& neighbour) {
  const auto caught = catch_look_up(directory, neighbour);
  if (!caught) return;
  Node::Lock()->log(EventKind::look_up_held, {.target_gid = neighbour}, {.trap = caught->id});
  const auto deadline = Clock::now() + longest_hold;
  while (trap_state(directory, *caught).armed && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

}  // namespace

Route checked_route(const Topology& topology, unsigned device, const ibv_ah_attr& attributes, bool has_target) {
  require(attributes.port_num == 1, "the address names a port other than 1");
  require(attributes.is_global != 0 || !topology.is_roce(), "RoCE needs a global route header");
  require(attributes.is_global != 0 || !topology.grh_required, "the port has IBV_QPF_GRH_REQUIRED");
  Route route{.lid = topology.is_roce() ? std::uint16_t{0} : attributes.dlid, .global = attributes.is_global != 0};
  if (!route.global) return route;
  require(attributes.grh.sgid_index < topology.gid_table_length(), "the source GID index is outside the table");
  require(attributes.grh.sgid_index < topology.valid_gids(), "the source GID index names an empty entry", ENODATA);
  route.gid_index = attributes.grh.sgid_index;
  route.hop_limit = attributes.grh.hop_limit;
  std::memcpy(route.target.data(), attributes.grh.dgid.raw, route.target.size());
  const bool same_family = is_ipv4(route.target) == is_ipv4(topology.gid_at(device, route.gid_index));
  require(!has_target || !topology.is_roce() || same_family,
          "the source and destination GIDs are of different address families");
  return route;
}

Route resolved_route(unsigned device, const ibv_ah_attr& attributes) {
  const Directory& directory = Node::instance().directory;
  const Links links = links_for(directory, Node::Lock()->label());
  const Route route = checked_route(links.topology, device, attributes, true);
  // The Ethernet address of a multicast group, or of a link-local GID under RoCE v1, follows from the GID itself.
  const bool is_link_local = route.target[0] == 0xfe && route.target[1] == 0x80;
  const bool is_multicast = route.target[0] == 0xff || (is_ipv4(route.target) && route.target[12] >> 4U == 0xe);
  if (!links.topology.is_roce() || is_multicast || (is_link_local && !links.topology.is_roce_v2(route.gid_index)))
    return route;
  if (links.resolves(device, route.target)) return route;
  obey_trap(directory, route.target);
  if (links.topology.real_timeouts) std::this_thread::sleep_for(look_up_time);
  refuse(ETIMEDOUT, "no host answers for " + gid_text(route.target));
}

}  // namespace objwire::nic
