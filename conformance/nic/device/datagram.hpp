// The 40 bytes that come before a datagram in its receive buffer.
#pragma once

#include <infiniband/verbs.h>

#include "link/frame.hpp"

namespace objwire::nic {

/// Under RoCE v2 over IPv4, the last 20 bytes hold the IPv4 header.
ibv_grh route_header_of(const Request& request);

struct Envelope {
  Gid source{};
  Gid destination{};
  bool is_udp = false;  // That is, RoCE v2.
};
Envelope envelope_in(const ibv_grh& header);

}  // namespace objwire::nic
