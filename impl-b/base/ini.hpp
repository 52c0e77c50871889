// INI files, such as ~/.aws/credentials, read by inih.
#pragma once

#include <map>
#include <string>

namespace b {

inline constexpr size_t max_ini_bytes = 1 << 20;

/// Values by name, in lower case.
using IniSection = std::map<std::string, std::string>;

/// Empty if `text` has no such section. Throws a Failure, which quotes nothing of the text, if that is not INI.
IniSection read_ini_section(std::string text, std::string section);

}  // namespace b
