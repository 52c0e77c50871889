// What a target checks before an operation may start.
#pragma once

#include "device/memory.hpp"
#include "device/queue_pair.hpp"

namespace objwire::nic {

struct Refusal {
  Outcome outcome;
  /// For how long the initiator would go on retrying, if the cause is transient.
  std::optional<Clock::duration> patience;
};

/// Changes nothing. `qp` is null if the process has no such queue pair.
std::optional<Refusal> admit(const Node& node, QueuePair* qp, const Request& request);

/// The memory that `length` bytes from `offset` of a WRITE or READ name.
Pieces remote_window(const Memory& memory, const QueuePair& qp, const Request& request, std::uint64_t offset,
                     std::uint64_t length);

/// How much of its receive buffer comes before a SEND's payload.
inline std::uint64_t headroom(const Request& request) { return request.source == Service::ud ? sizeof(ibv_grh) : 0; }

inline bool takes_receive(const Request& request) {
  return request.subject.opcode == Opcode::send || request.has_immediate;
}

}  // namespace objwire::nic
