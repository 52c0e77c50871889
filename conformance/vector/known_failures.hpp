// The file of --known-failures: on each line a rule id or a glob of cases, and then the reason.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace objwire::vector {

/// An entry with this name has the effect of `--expect incomplete`.
inline constexpr std::string_view incomplete_entry = "incomplete";

struct KnownFailure {
  std::string glob;  // It can also be a rule id, or `incomplete_entry`.
  std::string reason;
  std::string place;  // "FILE: line N".
};

/// Throws BrokenVector, with the place of the mistake.
std::vector<KnownFailure> parse_known_failures(std::string_view file, std::string_view text);

}  // namespace objwire::vector
