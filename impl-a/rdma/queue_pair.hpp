// Creating queue pairs and moving them through their states (spec/dc.md, spec/rc.md).
#pragma once

#include "rdma/device.hpp"

namespace objwire::rdma {

inline constexpr unsigned kRemoteAccess = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

/// The new target is in RTR.
Result<Handle<ibv_qp>> create_dc_target(const Device& device, const Port& port, ibv_cq* completions, ibv_srq* receives);
/// The new initiator is in RTS.
Result<Handle<ibv_qp>> create_dc_initiator(const Device& device, const Port& port, ibv_cq* completions,
                                           std::uint32_t depth);
/// The new queue pair is in INIT.
Result<Handle<ibv_qp>> create_rc(const Device& device, ibv_cq* completions, std::uint32_t depth, unsigned access);
/// From INIT to RTS. `peer` has the agreed PSN, MTU and read depth.
Result<void> connect_rc(const Device& device, ibv_qp* pair, const Source& from, const RcEndpoint& peer);

}  // namespace objwire::rdma
