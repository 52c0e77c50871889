// The names and addresses of a fabric's devices.
#pragma once

#include <optional>

#include "control/fabric.hpp"

namespace objwire::nic {

constexpr unsigned max_devices = 16;

/// A plain value, which lives in the fabric's shared state.
struct Topology {
  struct Port {
    Gid ipv4{};  // The address, in the form of a GID.
    Gid ipv6{};
    std::uint32_t mtu = 0;
    bool operator==(const Port&) const = default;
  };

  /// Throws if the settings are not valid.
  static Topology of(const Settings& settings);
  bool operator==(const Topology&) const = default;

  bool is_roce() const { return link == Link::roce; }
  Device device_at(unsigned device) const;
  std::uint16_t lid_of(unsigned device) const { return is_roce() ? 0 : static_cast<std::uint16_t>(0x11 + device); }

  std::uint8_t gid_table_length() const { return is_roce() ? 16 : 8; }
  /// RoCE has link-local, IPv4 and IPv6 GIDs, each as v1 and then v2. InfiniBand's unused entries are valid, and hold
  /// only the subnet prefix (Linux, hw/mlx5/mad.c, mlx5_query_mad_ifc_gids).
  std::uint8_t valid_gids() const { return is_roce() ? 6 : gid_table_length(); }
  Gid gid_at(unsigned device, unsigned index) const;
  bool is_roce_v2(unsigned gid_index) const { return is_roce() && gid_index % 2 == 1; }
  /// InfiniBand ports are in a second partition, besides the default one.
  unsigned partitions() const { return is_roce() ? 1 : 2; }
  static std::uint16_t pkey_at(unsigned index) { return index == 0 ? 0xffff : 0x8001; }

  /// The device that has this IP address, or this link-local GID.
  std::optional<unsigned> device_with(const Gid& gid) const;

  std::uint32_t devices = 0;
  Link link = Link::roce;
  bool grh_required = false;
  bool real_timeouts = false;
  std::array<Port, max_devices> ports{};
};

std::string device_name(unsigned device);
/// The last eight bytes are the device's GUID.
Gid link_local_gid(unsigned device);
bool is_ipv4(const Gid& gid);
std::string gid_text(const Gid& gid);
/// These two throw if a port cannot have the value.
Gid parse_address(const std::string& text);
std::uint32_t checked_mtu(unsigned bytes);

}  // namespace objwire::nic
