#include "link/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>

#include "link/system.hpp"

namespace objwire::nic {
namespace {

constexpr Gid subnet_prefix{0xfe, 0x80};
constexpr Gid link_local{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0x00, 0x6f, 0x77, 0xff, 0xfe, 0, 0, 0};
constexpr Gid loopback_ipv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 0};
constexpr Gid private_ipv6{0xfd, 0x00, 0x6f, 0x77};

Gid numbered(Gid gid, unsigned device) {
  gid.back() = static_cast<std::uint8_t>(device + 1);
  return gid;
}

}  // namespace

Topology Topology::of(const Settings& settings) {
  require(settings.devices >= 1 && settings.devices <= max_devices, "a fabric has 1 to 16 devices");
  require(settings.mtus.size() <= settings.devices, "there are more MTUs than devices");
  require(!settings.grh_required || settings.link == Link::infiniband,
          "a global route header can only be required on InfiniBand, since RoCE always has one");
  Topology made{settings.devices, settings.link, settings.grh_required, settings.real_timeouts};
  const std::vector<unsigned> mtus = settings.mtus.empty() ? std::vector{4096U} : settings.mtus;
  for (unsigned device = 0; device < made.devices; ++device) {
    made.ports[device] = {numbered(loopback_ipv4, device), numbered(private_ipv6, device),
                          checked_mtu(device < mtus.size() ? mtus[device] : mtus.back())};
  }
  unsigned next_ipv4 = 0;
  unsigned next_ipv6 = 0;
  for (const std::string& text : settings.addresses) {
    const Gid gid = parse_address(text);
    const unsigned device = is_ipv4(gid) ? next_ipv4++ : next_ipv6++;
    require(device < made.devices, "there are more addresses of one family than devices");
    (is_ipv4(gid) ? made.ports[device].ipv4 : made.ports[device].ipv6) = gid;
  }
  for (unsigned device = 0; device < made.devices; ++device) {
    for (const Gid& gid : {made.ports[device].ipv4, made.ports[device].ipv6}) {
      if (made.device_with(gid) != device) refuse(EINVAL, "two devices would have the address " + gid_text(gid));
    }
  }
  return made;
}

Device Topology::device_at(unsigned device) const {
  const Port& port = ports[device];
  return {device_name(device), gid_text(port.ipv4).substr(std::size("::ffff:") - 1), gid_text(port.ipv6),
          lid_of(device), port.mtu};
}

Gid Topology::gid_at(unsigned device, unsigned index) const {
  if (index >= valid_gids()) return {};
  if (!is_roce()) return index == 0 ? link_local_gid(device) : subnet_prefix;
  return index < 2 ? link_local_gid(device) : index < 4 ? ports[device].ipv4 : ports[device].ipv6;
}

std::optional<unsigned> Topology::device_with(const Gid& gid) const {
  for (unsigned device = 0; device < devices; ++device) {
    if (gid == ports[device].ipv4 || gid == ports[device].ipv6 || gid == link_local_gid(device)) return device;
  }
  return std::nullopt;
}

std::string device_name(unsigned device) { return "mlx5_" + std::to_string(device); }

Gid link_local_gid(unsigned device) { return numbered(link_local, device); }

bool is_ipv4(const Gid& gid) { return std::equal(gid.begin(), gid.begin() + 12, loopback_ipv4.begin()); }

std::string gid_text(const Gid& gid) {
  char text[INET6_ADDRSTRLEN];
  return ::inet_ntop(AF_INET6, gid.data(), text, sizeof text);
}

Gid parse_address(const std::string& text) {
  Gid gid = loopback_ipv4;
  const bool parsed =
      ::inet_pton(AF_INET, text.c_str(), &gid[12]) == 1 || ::inet_pton(AF_INET6, text.c_str(), gid.data()) == 1;
  const bool is_unicast = is_ipv4(gid) ? gid[12] != 0 && gid[12] < 224 : gid != Gid{} && gid[0] != 0xff;
  if (!parsed || !is_unicast) refuse(EINVAL, "\"" + text + "\" is not the IPv4 or IPv6 address of one host");
  return gid;
}

std::uint32_t checked_mtu(unsigned bytes) {
  require(std::has_single_bit(bytes) && bytes >= 256 && bytes <= 4096, "an MTU is 256, 512, 1024, 2048 or 4096");
  return bytes;
}

}  // namespace objwire::nic
