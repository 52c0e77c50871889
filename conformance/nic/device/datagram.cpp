#include "device/datagram.hpp"

#include <netinet/in.h>
#include <netinet/ip.h>

#include <bit>
#include <cstring>

namespace objwire::nic {
namespace {

constexpr std::uint8_t infiniband_transport = 0x1b;
constexpr std::size_t ipv4_in_gid = 12;

struct Ipv4Form {
  std::array<std::uint8_t, 20> unused;
  iphdr header;
};

std::uint16_t checksum_of(const iphdr& header) {
  std::uint32_t sum = 0;
  for (const std::uint16_t word : std::bit_cast<std::array<std::uint16_t, sizeof header / 2>>(header)) sum += word;
  while (sum > 0xffff) sum = (sum & 0xffffU) + (sum >> 16U);
  return static_cast<std::uint16_t>(~sum);
}

}  // namespace

ibv_grh route_header_of(const Request& request) {
  // The payload is padded to four bytes. The transport's headers and the CRC take 24 more, and UDP's header 8.
  const auto length = static_cast<std::uint16_t>((request.subject.length + 3) / 4 * 4 + (request.roce_v2 ? 32 : 24));
  if (request.roce_v2 && is_ipv4(request.source_gid)) {
    iphdr header{
        .ihl = 5, .version = 4, .tot_len = htons(length + 20), .ttl = request.hop_limit, .protocol = IPPROTO_UDP};
    std::memcpy(&header.saddr, &request.source_gid[ipv4_in_gid], sizeof header.saddr);
    std::memcpy(&header.daddr, &request.subject.target_gid[ipv4_in_gid], sizeof header.daddr);
    header.check = checksum_of(header);
    return std::bit_cast<ibv_grh>(Ipv4Form{{}, header});
  }
  return {htonl(6U << 28U),
          htons(length),
          request.roce_v2 ? std::uint8_t{IPPROTO_UDP} : infiniband_transport,
          request.hop_limit,
          std::bit_cast<ibv_gid>(request.source_gid),
          std::bit_cast<ibv_gid>(request.subject.target_gid)};
}

Envelope envelope_in(const ibv_grh& header) {
  if (ntohl(header.version_tclass_flow) >> 28U == 6)
    return {std::bit_cast<Gid>(header.sgid), std::bit_cast<Gid>(header.dgid), header.next_hdr == IPPROTO_UDP};
  const iphdr ipv4 = std::bit_cast<Ipv4Form>(header).header;
  const auto mapped = [](std::uint32_t address) {
    Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    std::memcpy(&gid[ipv4_in_gid], &address, sizeof address);
    return gid;
  };
  return {mapped(ipv4.saddr), mapped(ipv4.daddr), true};
}

}  // namespace objwire::nic
