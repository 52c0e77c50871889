// What a trace shows of the four headline operations.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "judge/judge.hpp"

namespace objwire::run {

/// The status of each headline operation that the trace shows:
///   "rdma"      a payload moved by RDMA, whatever rules were broken on the way
///   "failed"    the server neither moved it nor declined safely; for example, it stored an empty object
///   "declined"  the server declined, and did no harm
std::map<std::string, std::string> operations_in(const trace::Trace& trace,
                                                 const std::vector<judge::Finding>& findings);

/// Combines two statuses. "rdma" wins over "failed", which wins over "declined", which wins over "untested".
std::string combined_status(std::string_view one, std::string_view other);

}  // namespace objwire::run
