// Checks that a record from a file has the properties that the runner guarantees for its own.
#pragma once

#include <optional>
#include <string>

#include "run/saved/files.hpp"

namespace objwire::saved {

/// The first thing that no run could have written, such as an index past the end of its list.
std::optional<std::string> problem_in(const TraceFile& file);
std::optional<std::string> problem_in(const RunFile& file);

}  // namespace objwire::saved
