// What an initiator and a target say to each other.
#pragma once

#include "link/layout.hpp"

namespace objwire::nic {

enum class Service : std::uint8_t { rc, dci, dct, ud };

/// An atomic operation travels, and is logged, as a READ of the old value.
enum class Atomic : std::uint8_t { none, compare_swap, fetch_add };

/// The header of an operation: all that its packets would tell the target.
struct Request {
  Subject subject;
  Gid source_gid{};
  std::uint64_t key = 0;  // The DC access key, or a datagram's Q_Key.
  std::uint64_t compare_or_add = 0;
  std::uint64_t swap = 0;
  std::uint32_t psn = 0;
  std::uint32_t mtu = 0;  // It is a number of bytes, and not an ibv_mtu.
  std::uint32_t immediate = 0;
  std::uint32_t patience_us = 0;  // How long the initiator retries a target that is not yet ready.
  std::uint16_t source_lid = 0;
  std::uint8_t pkey_index = 0;
  std::uint8_t hop_limit = 0;
  std::uint8_t rnr_retry = 0;
  std::uint8_t reads_in_flight = 0;  // How many READs its queue pair has in flight, including this one.
  Service source = Service::rc;
  Atomic atomic = Atomic::none;
  bool global = false;
  bool roce_v2 = false;
  bool has_immediate = false;
  bool solicited = false;
  bool wants_lease = false;  // No payload follows until the target has said `lease` or `no_lease`.
};

constexpr std::uint32_t mask_24_bits = 0xffffff;
constexpr std::uint64_t max_message = std::uint64_t{1} << 30;

inline std::uint32_t next_psn(const Request& request) {
  const std::uint64_t packets = std::max<std::uint64_t>(1, (request.subject.length + request.mtu - 1) / request.mtu);
  return static_cast<std::uint32_t>(request.psn + packets) & mask_24_bits;
}

/// A flow is the work of one queue pair between two resets. Its operations take effect in order.
using FlowId = std::uint64_t;
constexpr FlowId flow_id(std::uint32_t qpn, std::uint32_t resets) { return FlowId{resets} << 32U | qpn; }
constexpr std::uint32_t qpn_of(FlowId flow) { return static_cast<std::uint32_t>(flow); }

struct Frame {
  enum class Kind : std::uint8_t {
    credit,    // The frame carries only `consumed`.
    request,   // To the target: start the operation in `request`.
    data,      // The next `length` bytes of `operation` are in the sender's ring.
    response,  // To the initiator: the `outcome` of `operation`.
    hang_up,   // To the target: the initiator will send nothing more on this flow, and retry nothing.
    lease,     // To the initiator: it may copy `operation` under the lease in `slot`, or send the payload.
    no_lease,  // To the initiator: send the payload.
    placed,    // To the target: the whole of `operation` has taken effect under its lease.
  };
  Kind kind = Kind::credit;
  std::uint8_t slot = 0;
  std::uint32_t length = 0;
  std::uint64_t consumed = 0;  // How much of the receiver's ring the sender has emptied, in all.
  FlowId flow = 0;
  std::uint64_t operation = 0;
  Request request;
  Outcome outcome;
};

}  // namespace objwire::nic
