// A whole run: the preflight, every case, and the clean-up.
#pragma once

#include <functional>

#include "run/result.hpp"

namespace objwire::saved {
class Writer;
}

namespace objwire::run {

/// Told of each case as it ends, one at a time, with how many are planned so far. Returning false ends the run.
using Progress = std::function<bool(const CaseResult&, std::size_t total)>;

/// What ended the waits: a signal, or --max-time.
std::string why_interrupted();

/// Throws io::Error if the run cannot start, and io::Interrupted if it is interrupted before its first case. After
/// that, a run that has to stop early returns what it has seen. `traces`, if given, saves each trace.
RunResult run_suite(const Options& options, const std::vector<vector::Vector>& vectors, const Progress& progress,
                    saved::Writer* traces = nullptr);

/// A run whose vectors are chosen as it goes.
class Session {
 public:
  virtual ~Session() = default;
  /// The forms of token that the fabric and every peer can use.
  virtual const std::set<vector::Form>& forms() const = 0;
  /// Runs the vectors' cases, and removes the objects that they have stored. The results are in the vectors' order.
  virtual std::vector<CaseResult> run(const std::vector<vector::Vector>& vectors) = 0;
  /// Whether the run has to end early. Every later case is then a skip.
  virtual bool is_stopping() const = 0;
};

/// Surveys the peers as for `samples`, and then lets `choose` run what it likes and return the cases to report.
RunResult run_session(const Options& options, const std::vector<vector::Vector>& samples,
                      const std::function<std::vector<CaseResult>(Session&)>& choose);

/// Calls `work` with each number below `count`, and with the number of its thread. The first exception stops the
/// threads from taking more, and is thrown once they have ended.
void side_by_side(std::size_t count, unsigned threads, const std::function<void(std::size_t, unsigned)>& work);

}  // namespace objwire::run
