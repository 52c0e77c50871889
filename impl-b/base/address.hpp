// Where things are on a fabric.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>

namespace b {

using Gid = std::array<uint8_t, 16>;

/// A port, as its peer addresses it.
struct Address {
  uint16_t lid = 0;  ///< 0 on RoCE.
  bool global = true;
  Gid gid{};

  bool ipv4() const {
    constexpr std::array<uint8_t, 12> prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    return std::equal(prefix.begin(), prefix.end(), gid.begin());
  }
  bool link_local() const { return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80; }
  /// Whether both are InfiniBand, or both RoCE of one address family.
  bool same_link(const Address& other) const {
    return lid != 0 ? other.lid != 0 : other.lid == 0 && ipv4() == other.ipv4();
  }
  auto operator<=>(const Address&) const = default;
};

/// A DC target, or one end of an RC connection.
struct QueuePairAddress {
  Address port;
  uint32_t number = 0;
};

/// What the two ends of an RC connection agree on.
struct RcParameters {
  uint32_t psn = 0;
  uint16_t mtu = 0;
  uint8_t read_depth = 0;
};

/// A run of a client's memory under one key.
struct Segment {
  uint64_t address = 0;
  uint64_t length = 0;
  uint32_t rkey = 0;
};

/// A GET writes to the client's memory, and a PUT reads from it.
enum class Direction { get, put };

}  // namespace b
