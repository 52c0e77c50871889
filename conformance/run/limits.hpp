// Measures what a server has only so much of, so that cases can go just past it.
#pragma once

#include <map>
#include <set>

#include "lab/lab.hpp"

namespace objwire::run {

/// "chunk", "in-flight" or "window".
std::string_view name(vector::Limit limit);

/// Needs the emulated NIC, and a server that serves a text token. A limit that did not show is left out.
std::map<vector::Limit, std::uint64_t> measure_limits(Lab& lab, const std::set<vector::Limit>& wanted);

}  // namespace objwire::run
