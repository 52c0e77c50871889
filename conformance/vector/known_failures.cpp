#include "vector/known_failures.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "vector/text_file.hpp"
#include "vector/vector.hpp"
#include "wire/text.hpp"

namespace objwire::vector {

std::vector<KnownFailure> parse_known_failures(std::string_view file, std::string_view text) {
  std::string plain = plain_text(file, text);
  // Text that is pasted from a web page has no-break spaces.
  for (std::size_t at = 0; (at = plain.find("\xc2\xa0", at)) != std::string::npos;) plain.erase(at, 1)[at] = ' ';

  std::vector<KnownFailure> entries;
  std::size_t number = 0;
  for (std::string_view line : wire::split(plain, '\n')) {
    const std::string place = fmt::format("{}: line {}", file, ++number);
    line = wire::trim(line);
    if (line.empty() || line.starts_with("//")) continue;
    std::string_view glob = line.substr(0, line.find_first_of(" \t#"));
    const std::string_view reason = line.substr(std::min(line.find_first_not_of(" \t#:", glob.size()), line.size()));
    if (glob.ends_with(':')) glob.remove_suffix(1);
    if (glob.empty() || reason.empty()) {
      throw BrokenVector(fmt::format("{}: expected a rule id or a glob, and then a reason, and found only \"{}\"",
                                     place, wire::printable(line)));
    }
    entries.push_back({std::string(glob), std::string(reason), place});
  }
  return entries;
}

}  // namespace objwire::vector
