// One exchange that passed through, for as long as it is remembered.
#pragma once

#include <set>
#include <vector>

#include "io/wait.hpp"
#include "judge/rules.hpp"
#include "trace/trace.hpp"

namespace objwire::watch {

struct ObservedExchange {
  trace::Exchange exchange;           // It has its bodies and its response only once it has ended.
  std::optional<bool> writes;         // The direction of its transfer; nothing for another operation.
  std::optional<io::Deadline> ended;  // When its response or its connection did.
  bool judgeable = true;

  std::vector<trace::Access> accesses;
  bool on_fabric = false;  // Its window is known to be on the fabric whose log we read.
  bool obscured = false;   // Its accesses cannot all be known, or told from another request's.

  std::set<const judge::Rule*> broken;

  bool has_access_log() const { return on_fabric && !obscured; }
};

}  // namespace objwire::watch
