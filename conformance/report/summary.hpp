// What every form of report says, worked out once.
#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

namespace objwire::report {

inline constexpr run::Verdict all_verdicts[] = {run::Verdict::pass, run::Verdict::fail, run::Verdict::warn,
                                                run::Verdict::skip, run::Verdict::error};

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

/// The cases that ended the same way for the same reason.
struct Reason {
  std::string text;
  std::vector<std::string> ids;
  bool mandatory = false;  // One of the cases is.
};
/// The reasons of the cases with this verdict, except the cases that blame a rule or need an extension that is not
/// offered. The reasons of mandatory cases come first, and then the most common.
std::vector<Reason> reasons(const run::RunResult& run, run::Verdict verdict);

/// How many cases have this verdict, not counting those that need an extension that is not offered.
std::size_t count_applicable(const run::RunResult& run, run::Verdict verdict);
/// "hello, token; other extensions not offered (40 optional cases left out)".
std::string extensions(const run::RunResult& run);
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
/// "ranged GET", for "ranged-get".
std::string_view operation_name(std::string_view operation);
/// "1 case", or "2 cases".
std::string counted(std::size_t count, std::string_view noun);
/// "a, b and 3 more".
std::string some_of(const std::vector<std::string>& names, std::size_t most = SIZE_MAX);
std::string all_of(const std::set<std::string>& names);

}  // namespace objwire::report
