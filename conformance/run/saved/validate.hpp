// What the runner guarantees of its records, and a file has to be checked for.
#pragma once

#include <optional>
#include <string>

#include "run/saved/files.hpp"

namespace objwire::saved {

/// The first thing that no run could have written, such as an index past the end of its list.
std::optional<std::string> problem_in(const TraceFile& file);
std::optional<std::string> problem_in(const RunFile& file);

}  // namespace objwire::saved
