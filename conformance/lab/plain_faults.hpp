// Whether a server that has damaged an object under token requests does the same with no token at all.
#pragma once

#include "trace/trace.hpp"

namespace objwire::run {

class Lab;

/// Races plain GETs against plain PUTs, and cuts off the bodies of a PUT and of a part. It takes a few seconds. A probe
/// that cannot be finished shows no fault.
trace::PlainFaults find_plain_faults(Lab& lab);

}  // namespace objwire::run
