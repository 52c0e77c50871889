// Verdicts: of a case, and of a run.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "judge/judge.hpp"
#include "lab/options.hpp"
#include "run/phases.hpp"
#include "run/timeline.hpp"

namespace objwire::run {

enum class Verdict { pass, fail, warn, skip, error };
std::string_view name(Verdict verdict);

/// The operations of the headline, as --require names them.
inline constexpr std::string_view headline_operations[] = {"get", "ranged-get", "put", "upload-part"};

/// Why a case is skipped that does not apply to a peer without one of objwire's extensions.
inline constexpr const char* extension_not_offered = "needs an extension that is not offered";

struct CaseResult {
  std::string id;
  const vector::Vector* vector = nullptr;
  bool mandatory = false;
  Verdict verdict = Verdict::pass;
  std::string message;                   // For a failure or warning, what was seen; otherwise the reason.
  std::vector<judge::Finding> findings;  // The first is the one that the verdict rests on.
  std::map<const judge::Rule*, judge::RuleState> states;
  std::vector<Moment> timeline;
  std::set<std::string> variants;
  std::map<std::string, std::string> operations;  // The result of operations_in().
  bool worth_retrying = false;
  bool hung = false;  // It waited out a whole time limit for the program under test.
  double seconds = 0;
  std::optional<std::string> known_failure;   // The reason, if the user expects it to fail.
  std::optional<std::string> server_trouble;  // What was wrong with the server after the case.
  std::string trace_file;                     // Its name, if the trace was saved.
  std::vector<Phase> phases;                  // The phases of the step that its vector crosses.

  bool blames() const { return verdict == Verdict::fail || verdict == Verdict::warn; }
  bool is_not_offered() const { return verdict == Verdict::skip && !mandatory && message == extension_not_offered; }
  bool is_surprise() const { return known_failure && (verdict == Verdict::pass || verdict == Verdict::warn); }
};

/// One of objwire's own cuObject libraries, which a program under test used in place of NVIDIA's.
struct OpenLibrary {
  std::string name;
  std::vector<std::string> rules;  // Those that then test the library, and not only the program.
};
std::vector<OpenLibrary> open_libraries_named(const std::set<std::string>& names);

struct RunResult {
  enum class Overall { conformant, not_conformant, error, incomplete };

  Options options;
  std::string client_name;
  std::set<std::string> features;
  std::vector<std::string> forms;  // Those that the cases used. Only `text` shows Core.
  std::vector<CaseResult> cases;
  std::vector<std::string> notes;  // What the user should know about the run as a whole.
  double seconds = 0;
  bool watched = false;                 // It judged live traffic, and each case is a rule.
  std::string device;                   // Whose memory the client's buffers were in; empty for the host's.
  std::optional<std::string> stopped;   // Why the run ended before every case had run.
  std::vector<std::string> lacking_s3;  // How the server differs from S3, even without a token.
  std::vector<OpenLibrary> libraries;
  std::set<std::string> undeclared;                // The undeclared capabilities that caused cases to be skipped.
  std::map<std::string, std::string> known_rules;  // The rules that the user expects to be broken, with the reasons.
  std::map<std::string, std::uint64_t> limits;     // The server's limits, under their names.
  bool explored = false;                           // Its cases were generated.

  /// Its value is the exit status.
  Overall overall() const;
  std::size_t count(Verdict verdict) const;
  /// "rdma", "failed", "declined" or "untested".
  std::string status_of(std::string_view operation) const;
  std::set<std::string> variants() const;
  /// What the whole run showed of each rule that binds the roles under test, in the specification's order.
  std::vector<std::pair<const judge::Rule*, judge::RuleState>> rule_states() const;
  /// The MUSTs of the roles and features under test that were seen neither held nor broken.
  std::vector<std::string> untested_musts() const;
  /// What was mandatory, and was not shown.
  std::vector<std::string> missing() const;
};

std::string_view name(RunResult::Overall overall);

}  // namespace objwire::run
