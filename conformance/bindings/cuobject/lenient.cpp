#include "bindings/cuobject/lenient.hpp"

#include <algorithm>
#include <array>

#include "bindings/cuobject/reply.hpp"
#include "bindings/cuobject/token.hpp"
#include "wire/text.hpp"

namespace objwire::wire {

bool has_one_meaning(const trace::Request& request) {
  // Repeated headers come joined by commas.
  const std::string joined = request.headers.get(token_header).value_or("");
  const std::vector<std::string_view> copies = split(joined, ',');
  if (copies.empty()) return false;
  const std::string_view first = trim(copies.front());
  if (std::ranges::any_of(copies, [&](std::string_view copy) { return trim(copy) != first; })) return false;

  // The last field is not a number: a short GID has lost digits at one end or the other.
  constexpr std::array<std::size_t, 6> widths{16, 8, 8, 4, 6, 1};
  const std::vector<std::string_view> fields = split(first, ':');
  if (fields.size() != widths.size() + 1) return false;
  std::string padded;
  for (std::size_t index = 0; index < widths.size(); ++index) {
    if (fields[index].empty() || fields[index].size() > widths[index]) return false;
    padded.append(widths[index] - fields[index].size(), '0').append(fields[index]).append(":");
  }
  return parse_token(padded.append(fields.back())).token.has_value();
}

}  // namespace objwire::wire
