// The headline of a report: the verdict, its cause and its scope.
#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

namespace objwire::report {

struct Conclusion {
  std::string verdict;      // "Not conformant".
  std::string detail;       // "it risks data loss (ORD-1)". It may be empty.
  std::string scope;        // Sentences on what was and was not tested.
  bool one_phrase = false;  // The detail continues the verdict, as in "Conformant in the selected cases only".

  /// All of it, as one paragraph.
  std::string text() const;
};

Conclusion conclusion(const run::RunResult& run);
Conclusion conclusion(const Report& report);

/// The ids of the broken MUSTs whose class is data loss.
std::vector<std::string> data_loss_rules(const run::RunResult& run);

}  // namespace objwire::report
