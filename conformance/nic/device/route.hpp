// Address vectors: what the kernel checks in them, and how it finds a neighbour on RoCE.
#pragma once

#include <infiniband/verbs.h>

#include "link/address.hpp"

namespace objwire::nic {

struct Route {
  Gid target{};  // Zero unless `global`, as are `gid_index` and `hop_limit`.
  std::uint16_t lid = 0;
  std::uint8_t gid_index = 0;
  std::uint8_t hop_limit = 0;
  bool global = false;
};

/// `has_target` is false for a DC queue pair's own address vector.
Route checked_route(const Topology& topology, unsigned device, const ibv_ah_attr& attributes, bool has_target);

/// Checks an address vector, and on RoCE fails with ETIMEDOUT if nobody answers for its GID (Linux, core/addr.c,
/// rdma_addr_find_l2_eth_by_grh). It can sleep, so the caller must not hold the node's lock.
Route resolved_route(unsigned device, const ibv_ah_attr& attributes);

}  // namespace objwire::nic
