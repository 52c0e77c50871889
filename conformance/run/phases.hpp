// The stages that a get or put was seen to go through, at each of which a fault can strike.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "trace/trace.hpp"
#include "wire/s3.hpp"

namespace objwire::run {

/// One S3 request of a client's call, or one RDMA operation of a server's request.
struct Phase {
  /// Phases of one kind are likely to run the same code in the peer.
  struct Kind {
    wire::Operation operation = wire::Operation::other;
    bool has_token = false;
    bool is_repeat = false;  // An earlier request of the call was about the same bytes.

    auto operator<=>(const Kind&) const = default;
  };

  Kind kind;
  wire::Span bytes;  // Of an RDMA operation: where it is in the window.
};

/// In order, for the step that has this label.
std::vector<Phase> phases_of(const trace::Trace& trace, const std::string& label);

}  // namespace objwire::run
