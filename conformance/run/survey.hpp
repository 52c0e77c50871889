// What the suite finds out about the programs under test before it judges them.
#pragma once

#include "callers/adapter.hpp"
#include "run/plan.hpp"

namespace objwire::run {

/// Finds out as much as the selected vectors need, and sets `lab.server_ignores_tokens`. Throws io::Error if a program
/// does not work at all. The last thing that it sends to a server is a token, which the server may not survive.
Profile survey(Lab& lab, Adapter* adapter, const std::vector<vector::Vector>& vectors);

/// Whether the server answers 503 to every token request for some seconds. Nothing else may be using it meanwhile.
bool is_busy_while_idle(Lab& lab);

}  // namespace objwire::run
