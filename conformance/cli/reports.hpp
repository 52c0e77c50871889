// How a test command, `matrix` or `watch` ends.
#pragma once

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "run/matrix.hpp"
#include "run/saved/writer.hpp"
#include "vector/known_failures.hpp"

namespace objwire::cli {

class Reports {
 public:
  /// Reads the known failures and checks the files at once, so that a mistake does not waste a run.
  explicit Reports(const Arguments& arguments);
  std::vector<std::string> known_failure_globs() const;
  /// Null without --save-traces.
  saved::Writer* traces() { return traces_.get(); }
  /// Prints the result, writes each report that was asked for, and returns the exit status.
  int publish(run::Matrix matrix, const std::vector<vector::Vector>& vectors);

 private:
  const Arguments& arguments_;
  std::vector<vector::KnownFailure> known_;
  OutputFile json_;
  OutputFile junit_;
  OutputFile markdown_;
  OutputFile html_;
  std::unique_ptr<saved::Writer> traces_;
  OutputFile new_list_;
};

}  // namespace objwire::cli
