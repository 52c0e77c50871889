#include "vector/text_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <set>
#include <utility>

#include "trace/message.hpp"
#include "vector/vector.hpp"
#include "wire/text.hpp"

namespace objwire::vector {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

std::string nearest(std::string_view wrong, const std::vector<std::string>& names) {
  constexpr std::size_t compared = 100;
  const std::string lower = trace::lower(wrong.substr(0, compared));
  return std::ranges::min(names, {}, [&](const std::string& name) { return edit_distance(lower, trace::lower(name)); });
}

}  // namespace

std::string read_file(const std::string& path) {
  constexpr std::uintmax_t largest_file = 4 << 20;
  std::ifstream stream(path);
  std::error_code error;
  if (!stream || std::filesystem::file_size(path, error) > largest_file) {
    throw BrokenVector(path + ": this is not a file that can be read, of at most 4 MiB");
  }
  return {std::istreambuf_iterator<char>(stream), {}};
}

std::string plain_text(std::string_view file, std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.find('\0') != std::string_view::npos)
    throw BrokenVector(fmt::format("{}: this is UTF-16, or not text at all: save it as UTF-8", file));
  std::string plain;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    const std::size_t line_end = text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1;
    text.remove_prefix(line_end);
    // Joining two files leaves a mark in the middle.
    while (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
    if (!wire::trim(line).starts_with('#')) plain += line;
    if (line_end > 0) plain += '\n';
  }
  return plain;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x");
  std::uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(text.data() + (hexadecimal ? 2 : 0), text.data() + text.size(), value, hexadecimal ? 16 : 10);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  for (const auto& [unit, shift] : {std::pair{"KiB", 10}, {"MiB", 20}, {"GiB", 30}}) {
    if (!text.starts_with(unit)) continue;
    if (value > UINT64_MAX >> shift) return std::nullopt;
    value <<= shift;
    text.remove_prefix(3);
  }
  if (text.empty()) return value;
  const auto change = wire::parse_decimal(text.substr(1));
  if (change && text[0] == '+' && *change <= UINT64_MAX - value) return value + *change;
  if (change && text[0] == '-' && *change <= value) return value - *change;
  return std::nullopt;
}

std::optional<std::string> near_miss(std::string_view wrong, const std::vector<std::string>& names) {
  if (names.empty()) return std::nullopt;
  const std::string name = nearest(wrong, names);
  return edit_distance(trace::lower(wrong), trace::lower(name)) <= 2 ? std::optional(name) : std::nullopt;
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& names) {
  if (names.empty()) return "";
  if (names.size() > 20 || near_miss(wrong, names)) return fmt::format("; did you mean \"{}\"?", nearest(wrong, names));
  std::set<std::string> seen;
  std::vector<std::string> distinct;
  std::ranges::copy_if(names, std::back_inserter(distinct), [&](auto& name) { return seen.insert(name).second; });
  return fmt::format("; expected one of: {}", fmt::join(distinct, ", "));
}

}  // namespace objwire::vector
