// Results, for people and for programs.
#pragma once

#include <string>
#include <vector>

#include "bench/report.hpp"
#include "run/matrix.hpp"
#include "run/mutation.hpp"
#include "run/result.hpp"

namespace objwire::report {

/// Shows how far a run has come, on standard error: one line in place on a terminal, and a line now and then elsewhere.
class Meter {
 public:
  ~Meter();
  void advance(std::size_t total, bool bad);

 private:
  std::size_t done_ = 0;
  std::size_t bad_ = 0;
  io::Deadline next_line_ = io::after(io::Milliseconds(5000));
};

/// What a test command, `matrix` or `watch` came to.
struct Report {
  run::Matrix matrix;
  std::string program;
  bool expects_incomplete = false;
  int signal = 0;                          // The one that interrupted the run.
  std::vector<std::string> list_problems;  // What is wrong with the list of known failures.

  bool is_matrix() const { return !matrix.pairings.front().client.empty(); }
  const run::RunResult& first() const { return matrix.pairings.front().result; }
  /// Such as "test-server".
  std::string command() const;
  /// That of the verdict, but for what the user expects.
  int exit_status() const;
};

/// The command that runs one case of a run again; empty for `watch`.
std::string replay_command(const run::RunResult& run, const std::string& program, const std::string& case_id);
std::string fabric_name(const run::Options& options);
/// Empty for host memory.
std::string memory_name(const run::RunResult& run);

/// With `verbose`, it lists every case.
std::string to_text(const Report& report, bool verbose);
std::string to_json(const Report& report);
std::string to_junit(const Report& report);
std::string to_markdown(const Report& report);
std::string to_html(const Report& report);
std::string to_html(const bench::Report& report);

/// One failure or warning, as the terminal shows it. `in_full` adds the rule's text.
std::string finding_text(const run::RunResult& run, const run::CaseResult& result, const std::string& program,
                         bool in_full);

std::string to_text(const std::vector<run::Trial>& trials, bool with_coverage);
std::string to_json(const std::vector<run::Trial>& trials);

}  // namespace objwire::report
