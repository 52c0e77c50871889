// Files that the build puts into the program: the schemas, the rule index, the vectors, and the page's style and
// script.
#pragma once

#include <span>
#include <string_view>

namespace objwire::wire {

struct Resource {
  std::string_view path;  // It is relative to the project's root.
  std::string_view text;
};

std::span<const Resource> resources();

/// The text of a file that is built in.
std::string_view resource(std::string_view path);

}  // namespace objwire::wire
