// Measures a server's limits, so that cases can go just past it.
#pragma once

#include <set>

#include "run/plan.hpp"

namespace objwire::run {

/// "chunk", "in-flight" or "window".
std::string_view name(vector::Limit limit);

/// Needs the emulated NIC, and a server that serves a text token. It fills in `limits`, without any that did
/// not show, and `trouble_at_limit`.
void measure_limits(Profile& profile, Lab& lab, const std::set<vector::Limit>& wanted);

}  // namespace objwire::run
