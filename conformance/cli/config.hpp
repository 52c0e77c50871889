// --config: adds a file's options to the command line, except those that the command line already has.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "vector/config.hpp"

namespace objwire::cli {

/// The options of each command that takes --config, by their long names.
using Vocabulary = std::map<std::string, std::map<std::string, vector::OptionKind>>;

struct Configured {
  std::vector<std::string> words;             // The command line, with the file's options.
  std::map<std::string, std::string> places;  // Where each of those came from, by its flag.
};

/// One file can serve several commands: each takes the options that it has.
Configured apply_config(std::vector<std::string> words, const Vocabulary& vocabulary);

}  // namespace objwire::cli
