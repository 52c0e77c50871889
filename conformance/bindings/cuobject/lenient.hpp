// Malformed text tokens that have only one possible meaning, and that a server may therefore read: spec/tokens.md.
#pragma once

#include "trace/message.hpp"

namespace objwire::wire {

/// Whether the request's token would be valid if its numbers had their leading zeros, and if equal copies of its header
/// were taken as one.
bool has_one_meaning(const trace::Request& request);

}  // namespace objwire::wire
