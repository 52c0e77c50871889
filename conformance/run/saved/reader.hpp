// objwire judge: decides the verdicts of a saved run again.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "run/saved/files.hpp"

namespace objwire::saved {

/// Its members throw BadFile.
class Reader {
 public:
  using Observer = std::function<void(const run::Pairing&, const run::CaseResult&, const trace::Trace&)>;

  /// Reads run.json. `slow` allows payloads of several GiB.
  Reader(std::filesystem::path folder, bool slow);

  /// Judges the cases that match `filters`, or all, with one trace in memory at a time. `observe` is shown each of
  /// those. The result points into this object.
  run::Matrix judge_again(const std::vector<std::string>& filters, const Observer& observe) const;
  /// Those of the run, and the other built-in ones.
  const std::vector<vector::Vector>& vectors() const { return file_.vectors; }

 private:
  void add_case(const RunFile::Case& entry, run::Pairing& pairing, const Observer& observe) const;

  std::filesystem::path folder_;
  bool slow_;
  RunFile file_;
};

}  // namespace objwire::saved
