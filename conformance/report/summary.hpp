// What every form of report says, worked out once.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace objwire::report {

inline constexpr run::Verdict all_verdicts[] = {run::Verdict::pass, run::Verdict::fail, run::Verdict::warn,
                                                run::Verdict::skip, run::Verdict::error};

/// The cases whose verdict rests on one rule, the mandatory ones first.
struct Breach {
  const judge::Rule* rule = nullptr;
  std::vector<const run::CaseResult*> cases;

  bool is_known() const;
};
/// Gravest first: MUSTs before SHOULDs, and then by class.
std::vector<Breach> breaches(const run::RunResult& run);

/// A level of spec/conformance.md.
struct Level {
  std::string_view name;
  std::string_view verdict;  // That of a run, or "not-offered" or "untested".
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t skipped = 0;
};
/// Empty for `watch`, which shows no level.
std::vector<Level> levels(const run::RunResult& run);

/// The ids of the cases that ended so, by their reason.
std::map<std::string, std::vector<std::string>> reasons(const run::RunResult& run, run::Verdict verdict);

/// The verdict in words: "Not conformant", and "it breaks ORD-1".
struct Conclusion {
  std::string headline;
  std::string detail;  // It may be empty.
};
Conclusion conclusion(const run::RunResult& run);
Conclusion conclusion(const Report& report);
/// What the reader should know about the run as a whole, in sentences.
std::vector<std::string> notes(const run::RunResult& run);
/// The name of objwire's own cuObject library, if one was in use and the rule tests it; otherwise empty.
std::string library_behind(const run::RunResult& run, const judge::Rule& rule);
/// What the list of known failures does to the exit status, in a sentence; empty if nothing.
std::string known_failures_text(const Report& report);

/// "objwire 0.1.0 test-server, fabric emulated, seed 1".
std::string provenance(const Report& report);
/// "5 pass, 1 fail, 0 warn, 0 skip, 0 error".
std::string tally(const run::RunResult& run);
/// "GET rdma, ranged GET rdma, PUT declined, UploadPart untested".
std::string transfers(const run::RunResult& run);
/// "a, b and 3 more".
std::string some_of(const std::vector<std::string>& names, std::size_t most = SIZE_MAX);
std::string all_of(const std::set<std::string>& names);

}  // namespace objwire::report
