// The kinds of evidence that a trace can have.
#pragma once

#include "model/facts.hpp"

namespace objwire::judge {

/// A set of flags.
enum class Evidence : unsigned {
  http = 0,                 // The requests and responses, which every trace has.
  whole_case = 1U << 0,     // The suite saw all of the traffic, verified its signatures and timed its answers.
  plain_request = 1U << 1,  // The suite could repeat a request without its token.
  stored_object = 1U << 2,  // It knows what each key holds, and could read it back.
  access_log = 1U << 3,     // The emulated NIC's record of every RDMA operation.
  window_bytes = 1U << 4,   // The windows are the suite's own memory, on a fabric that the server could reach.
  memory = 1U << 5,         // Either of the last two.
  calls = 1U << 6,          // What a client's caller asked for and was told.
  caller_buffer = 1U << 7,  // The caller's buffer is the memory that the client offers.
  nic_faults = 1U << 8,     // The suite could hold, cut or fail RDMA operations, and refuse or fake registrations.
};

constexpr Evidence operator|(Evidence a, Evidence b) {
  return static_cast<Evidence>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr bool includes(Evidence all, Evidence some) { return (all | some) == all; }

Evidence evidence_in(const trace::Trace& trace);

}  // namespace objwire::judge
