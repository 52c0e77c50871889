// Addresses on an RDMA fabric, as plain values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace objwire {

/// What the server does to the client's memory: a GET writes it, and a PUT reads it.
enum class Direction { get, put };

enum class Transport { dc, rc };

struct Gid {
  std::array<std::uint8_t, 16> raw{};

  /// Reads an IPv4 or IPv6 address.
  static std::optional<Gid> parse(std::string_view text);
  std::string to_string() const;
  bool is_ipv4() const;
  bool is_link_local() const { return raw[0] == 0xfe && (raw[1] & 0xc0) == 0x80; }
  /// The number of leading bits that two GIDs share.
  int common_prefix(const Gid& other) const;
  auto operator<=>(const Gid&) const = default;
};

/// A block of GIDs, written as 10.1.0.0/16, fd00::/8 or one address.
struct Subnet {
  Gid base;
  int bits = 128;

  static std::optional<Subnet> parse(std::string_view text);
  bool contains(const Gid& gid) const { return base.common_prefix(gid) >= bits; }
};

struct PortAddress {
  std::uint16_t lid = 0;
  std::optional<Gid> gid;
  auto operator<=>(const PortAddress&) const = default;
};

struct DcAddress {
  PortAddress port;
  std::uint32_t dctn = 0;
  bool operator==(const DcAddress&) const = default;
};

/// One end of an RC connection.
struct RcEndpoint {
  PortAddress port;
  std::uint32_t qpn = 0;
  std::uint32_t psn = 0;
  std::uint32_t mtu = 0;  ///< In bytes.
  std::uint8_t read_depth = 0;
};

/// Remote memory.
struct Segment {
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint32_t rkey = 0;
  bool operator==(const Segment&) const = default;
};

}  // namespace objwire
