#pragma once

#include "vector/reader.hpp"
#include "vector/vector.hpp"

namespace objwire::vector {

/// Reads one step of a vector for `role`.
Step parse_step(Reader& reader, Role role, bool inside_together = false);

void parse_window(Reader reader, WindowSpec& window, Role role);
void parse_token(Reader reader, TokenEdit& edit);

/// Refuses a size that is larger than any payload which the suite can hold.
void require_size(const Reader& reader, const std::string& field, std::uint64_t size);

}  // namespace objwire::vector
