#include "vector/vector.hpp"

namespace objwire::vector {

std::string_view name(Role role) { return role_names.at(static_cast<int>(role)); }
std::string_view name(Form form) { return form_names.at(static_cast<int>(form)); }

}  // namespace objwire::vector
