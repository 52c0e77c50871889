// objwire explore: runs generated cases, and turns each broken rule into a small vector.
#pragma once

#include <list>

#include "run/result.hpp"

namespace objwire::explore {

struct Settings {
  double seconds = 60;     // After this long, no more cases are generated.
  std::string folder;      // For the vectors that are found; empty if they are not saved.
  bool fail_fast = false;  // It stops when it has reported a broken rule.
};

/// The result has one case for each rule that was broken, and one that stands for all the other generated cases. Their
/// vectors are added to `vectors`.
run::RunResult explore(const run::Options& options, const Settings& settings, std::list<vector::Vector>& vectors);

}  // namespace objwire::explore
