// What every hand-written file has in common. Mistakes throw BrokenVector.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace objwire::vector {

/// The text of a file of at most 4 MiB.
std::string read_file(const std::string& path);

/// With no byte order mark, "\n" between lines, and each line that starts with # emptied.
std::string plain_text(std::string_view file, std::string_view text);

/// Such as "4096", "5MiB+1" or "0xffff0000".
std::optional<std::uint64_t> parse_size(std::string_view text);

/// The name of which `wrong` is probably a misspelling, if there is one.
std::optional<std::string> near_miss(std::string_view wrong, const std::vector<std::string>& names);
/// "; did you mean \"x\"?", or the list of names if none is near.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& names);

}  // namespace objwire::vector
