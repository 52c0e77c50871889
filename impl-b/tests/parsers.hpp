// An entry into each parser of untrusted input, for the property tests and for libFuzzer.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace b {

struct ParserEntry {
  /// Takes any bytes, and throws if a property of the parser does not hold. True if the parser accepted them.
  bool (*check)(std::string_view input);
  /// Inputs that it accepts.
  std::vector<std::string> examples;
};

/// `name` is tokens, control, http, xml, checksum, ini or log.
const ParserEntry& parser_entry(const std::string& name);

}  // namespace b
