// Results, for people and for programs.
#pragma once

#include <string>
#include <vector>

#include "bench/report.hpp"
#include "report/breaches.hpp"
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

/// What a test command, `matrix` or `watch` found.
struct Report {
  run::Matrix matrix;
  std::string program;
  bool expects_incomplete = false;
  int signal = 0;                          // The one that interrupted the run.
  std::vector<std::string> list_problems;  // What is wrong with the list of known failures.
  bool verbose = false;                    // Every case is shown, with its whole timeline.

  bool is_matrix() const { return !matrix.pairings.front().client.empty(); }
  const run::RunResult& first() const { return matrix.pairings.front().result; }
  /// Such as "test-server".
  std::string command() const;
  /// The verdict's exit status, adjusted for --expect and --known-failures.
  int exit_status() const;
};

std::string replay_command(const run::RunResult& run, const std::string& program, const std::string& case_id);
std::string fabric_name(const run::Options& options);
/// Empty for host memory.
std::string memory_name(const run::RunResult& run);

std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_junit(const Report& report);
std::string to_markdown(const Report& report);
std::string to_html(const Report& report);
std::string to_html(const bench::Report& report);
/// A list of known failures that excuses those of this report.
std::string to_known_failures(const Report& report);

/// What was seen of one finding, its deciding events and how to replay it, as the terminal shows them.
std::string evidence_text(const run::RunResult& run, const Occurrence& occurrence, const std::string& program);
/// A case that failed or warned, with its first rule in full and the others in brief.
std::string case_text(const run::RunResult& run, const run::CaseResult& result, const std::string& program);

std::string to_text(const std::vector<run::Trial>& trials, bool with_coverage);
std::string to_json(const std::vector<run::Trial>& trials);

}  // namespace objwire::report
