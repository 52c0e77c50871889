// The state of a port: whether it is up, its addresses and its limits.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"

struct ibv_context;

namespace b::verbs {

/// What the operator sets.
struct Settings {
  std::string device;  ///< Empty for any.
  uint8_t port = 1;
  std::optional<uint8_t> gid_index;
  uint8_t pkey_index = 0;
  uint64_t dc_key = 0xffeeddcc;
  uint8_t traffic_class = 0;
  uint8_t service_level = 0;
};

/// One of a port's addresses.
struct Route {
  Address address;
  uint8_t gid_index = 0;

  bool operator==(const Route&) const = default;
};

/// A port as it was at one moment.
struct Port {
  /// Asks the device, which on a card is a slow command to its firmware. Throws Error.
  static Port query(ibv_context* context, const Settings& settings);

  /// Whether the port is active and has an address.
  bool usable() const { return active && !routes.empty(); }
  /// The address that a client gives: IPv4 if there is one, and link-local last. The port has to be usable.
  const Route& preferred_route() const { return routes.front(); }
  /// The address from which a server reaches `peer`, if it has one (spec/rc.md, "Connecting").
  std::optional<Route> route_to(const Address& peer) const;
  bool operator==(const Port&) const = default;

  bool active = false;
  bool grh_required = false;
  uint16_t mtu = 0;
  uint16_t partitions = 0;  ///< The length of its table of partition keys.
  uint32_t max_message = 0;
  std::vector<Route> routes;
};

}  // namespace b::verbs
