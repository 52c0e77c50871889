// A client that has no adapter: what both the command line and a matrix file can say of it.
#pragma once

#include <string>

namespace objwire::vector {

/// Shell commands, with the placeholders {endpoint}, {bucket}, {key} and {file}. Either may be empty.
struct Commands {
  static constexpr unsigned longest_timeout = 600;

  std::string get;
  std::string put;
  /// In seconds. A client's own time-outs and retries must fit, and those of common tools add up to minutes.
  unsigned timeout = 300;

  bool given() const { return !get.empty() || !put.empty(); }
};

}  // namespace objwire::vector
