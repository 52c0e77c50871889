#include "base/ini.hpp"

#include <fmt/core.h>
#include <ini.h>

#include <mutex>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace b {
namespace {

/// inih cuts a section's name to this length.
constexpr size_t max_section_name = 49;

void configure_inih() {
  ini_use_stack = false;
  ini_allow_realloc = true;
  ini_max_line = max_ini_bytes + 3;   // A session token is far longer than the default of 200.
  ini_allow_multiline = false;        // An indented line is a setting too.
  ini_allow_inline_comments = false;  // As for the AWS tools.
}

}  // namespace

IniSection read_ini_section(std::string text, std::string section) {
  static std::once_flag configured;
  std::call_once(configured, configure_inih);
  if (text.size() > max_ini_bytes) throw Failure("it is larger than 1 MiB");
  if (text.find('\0') != text.npos) throw Failure("it has NUL bytes, as UTF-16 does; save it as UTF-8");
  if (section.size() >= max_section_name) {  // A short alias keeps it apart from names that start alike.
    const std::string heading = "[" + section + "]";
    section = "\x01";
    if (const size_t at = text.find(heading); at != text.npos) text.replace(at + 1, heading.size() - 2, section);
  }

  using Search = std::pair<std::string, IniSection>;
  Search search{section, {}};
  const auto on_setting = [](void* data, const char* heading, const char* name, const char* value) {
    auto& [wanted, found] = *static_cast<Search*>(data);
    if (trim(heading) == wanted) found[lower(name)] = value;
    return 1;
  };
  if (const int line = ini_parse_string(text.c_str(), on_setting, &search))
    throw Failure(fmt::format("line {} is not a [section], a 'name = value' or a comment", line));
  return search.second;
}

}  // namespace b
