// Puts everything that a trace records into words, for its timeline.
#pragma once

#include <string>
#include <vector>

#include "run/timeline.hpp"

namespace objwire::run {

struct Event {
  trace::Stamp at = 0;  // `never` for what was found when the case had ended.
  Moment moment;
  std::string key;         // The object that it is about, if it is about one.
  trace::Stamp owner = 0;  // When the exchange or call began whose outcome it is part of, or 0.
  bool detail = false;     // There are many like it, so it is shown only if a finding rests on it.
};

/// Oldest first.
std::vector<Event> events_in(const trace::Trace& trace);

}  // namespace objwire::run
