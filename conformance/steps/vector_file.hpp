// Reads files of vectors. A mistake throws BrokenVector.
#pragma once

#include "vector/format.hpp"
#include "vector/vector.hpp"

namespace objwire::vector {

/// The vectors of one file.
std::vector<Vector> parse(std::string_view file, std::string_view text);
/// The built-in vectors, and those of every .json file in `folders`.
std::vector<Vector> load(const std::vector<std::string>& folders);
/// Steps that the suite runs for purposes of its own, from a JSON list.
Steps parse_steps(Role role, std::string_view list);

/// The declarations of a vector's fields, and of every verb's.
Format file_format();

}  // namespace objwire::vector
