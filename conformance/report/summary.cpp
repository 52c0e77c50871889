#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace objwire::report {
namespace {

using run::CaseResult;
using run::RunResult;
using run::Verdict;
using Overall = RunResult::Overall;

struct Step {
  std::string_view name;
  std::string_view needs;
};
constexpr Step ladder[] = {{"core", ""},       {"hello", "core"},  {"token", "hello"}, {"rc", "token"},
                           {"fence", "token"}, {"batch", "token"}, {"queue", "token"}};

// Under an extension's token, a Core rule says something of that extension.
std::string_view level_of(const CaseResult& result, const judge::Rule* rule) {
  if (rule != nullptr && rule->feature != "core") return rule->feature;
  const vector::Form form = run::form_of(result);
  return form == vector::Form::text ? "core" : form == vector::Form::ow1 ? "token" : "rc";
}

Level judge_level(const RunResult& run, std::string_view name, bool broken) {
  Level level{name};
  bool erred = false;
  // What is missing beyond its cases is an operation or the header.
  const auto missing = run.missing();
  bool lacking = name == "core" && std::ssize(missing) > std::ranges::count_if(run.cases, [](auto& one) {
                                     return one.mandatory && one.verdict == Verdict::skip;
                                   });
  lacking = lacking || run.stopped || (name == "core" && std::ranges::count(run.forms, "text") == 0);
  for (const CaseResult& result : run.cases) {
    const auto breaks = [&](auto& finding) { return finding.rule->must && level_of(result, finding.rule) == name; };
    if (result.verdict == Verdict::fail) {
      level.failed += std::ranges::any_of(result.findings, breaks) ? 1 : 0;
      continue;
    }
    const auto& cited = result.vector->rules;
    if (level_of(result, cited.empty() ? nullptr : judge::find_rule(cited.front())) != name) continue;
    erred = erred || result.verdict == Verdict::error;
    lacking = lacking || (result.mandatory && result.verdict == Verdict::skip);
    level.skipped += result.verdict == Verdict::skip ? 1 : 0;
    level.passed += result.verdict == Verdict::pass || result.verdict == Verdict::warn ? 1 : 0;
  }
  const bool offered = name == "core" || run.features.contains(std::string(name));
  level.verdict = level.failed > 0 || (broken && offered) ? run::name(Overall::not_conformant)
                  : !offered                              ? "not-offered"
                  : erred                                 ? run::name(Overall::error)
                  : lacking                               ? run::name(Overall::incomplete)
                  : level.passed == 0                     ? "untested"
                                                          : run::name(Overall::conformant);
  return level;
}

std::size_t count_cases(const Report& report, const std::function<bool(const CaseResult&)>& test) {
  std::size_t count = 0;
  for (const run::Pairing& pairing : report.matrix.pairings) count += std::ranges::count_if(pairing.result.cases, test);
  return count;
}

}  // namespace

std::string Report::command() const {
  return is_matrix() ? "matrix" : first().watched ? "watch" : fmt::format("test-{}", name(first().options.role));
}

int Report::exit_status() const {
  const auto unexpected = [](const CaseResult& one) { return one.verdict == Verdict::fail && !one.known_failure; };
  const auto lacking = [&](const run::Pairing& pairing) {
    return pairing.result.stopped || (!expects_incomplete && !pairing.result.missing().empty());
  };
  if (signal != 0) return 128 + signal;
  Overall status = Overall::conformant;
  if (std::ranges::any_of(matrix.pairings, lacking)) status = Overall::incomplete;
  if (!list_problems.empty()) status = Overall::not_conformant;
  if (count_cases(*this, [](auto& one) { return one.verdict == Verdict::error; }) > 0) status = Overall::error;
  if (count_cases(*this, unexpected) > 0) status = Overall::not_conformant;
  return static_cast<int>(status);
}

bool Breach::is_known() const {
  return rule->must && std::ranges::all_of(cases, [](auto* one) { return one->known_failure.has_value(); });
}

std::vector<Breach> breaches(const RunResult& run) {
  std::map<std::pair<int, const judge::Rule*>, Breach> by_rule;
  for (const CaseResult& result : run.cases) {
    if (!result.blames()) continue;
    const judge::Rule* rule = result.findings.front().rule;
    by_rule.try_emplace({rule->rank(), rule}, rule).first->second.cases.push_back(&result);
  }
  std::vector<Breach> sorted;
  for (auto& entry : by_rule) {
    std::ranges::stable_sort(entry.second.cases, {},
                             [](auto* one) { return std::pair(one->known_failure.has_value(), !one->mandatory); });
    sorted.push_back(std::move(entry.second));
  }
  return sorted;
}

std::vector<Level> levels(const RunResult& run) {
  std::vector<Level> found;
  if (run.watched) return found;
  for (const Step& step : ladder) {
    const auto below = std::ranges::find(found, step.needs, &Level::name);
    found.push_back(
        judge_level(run, step.name, below != found.end() && below->verdict == run::name(Overall::not_conformant)));
  }
  return found;
}

std::map<std::string, std::vector<std::string>> reasons(const RunResult& run, Verdict verdict) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const CaseResult& result : run.cases) {
    // What follows a colon varies from case to case.
    const std::size_t end = verdict == Verdict::skip ? result.message.find(": \"") : std::string::npos;
    if (result.verdict == verdict) by_reason[result.message.substr(0, end)].push_back(result.id);
  }
  return by_reason;
}

Conclusion conclusion(const RunResult& run) {
  std::vector<std::string> broken;
  for (const Breach& breach : breaches(run)) {
    if (breach.rule->must) broken.push_back(breach.rule->id);
  }
  const std::string partial = run.stopped ? ", in a partial run" : "";
  switch (run.overall()) {
    case Overall::conformant:
      if (run.watched) return {"Nothing wrong", "in the traffic seen, which is no test of conformance"};
      return {"Conformant", run.options.is_narrowed() ? "in the selected cases only" : ""};
    case Overall::not_conformant: return {"Not conformant", "it breaks " + some_of(broken, 12) + partial};
    case Overall::error: return {"No verdict", "some cases could not run" + partial};
    case Overall::incomplete: break;
  }
  if (run.stopped) return {"Incomplete", "nothing failed" + partial};
  if (run.watched && run.count(Verdict::skip) > 0)
    return {"Incomplete", "nothing failed, but no payload moved by RDMA"};
  return {"Incomplete", "nothing failed, but these were mandatory and not shown: " + some_of(run.missing(), 4)};
}

Conclusion conclusion(const Report& report) {
  if (!report.is_matrix()) return conclusion(report.first());
  const auto& pairings = report.matrix.pairings;
  const auto overall = [](const run::Pairing& pairing) { return pairing.result.overall(); };
  const RunResult& worst = std::ranges::find(pairings, report.matrix.overall(), overall)->result;
  return {conclusion(worst).headline,
          fmt::format("{} of {} pairs are conformant{}", std::ranges::count(pairings, Overall::conformant, overall),
                      pairings.size(), worst.options.is_narrowed() ? ", in the selected cases only" : "")};
}

std::vector<std::string> notes(const RunResult& run) {
  std::vector<std::string> all;
  if (run.stopped) all.push_back("This report is partial. The run stopped early, because " + *run.stopped + ".");
  all.insert(all.end(), run.notes.begin(), run.notes.end());
  for (const run::OpenLibrary& library : run.libraries) {
    all.push_back(fmt::format(
        "The program under test used objwire's own {}, and not NVIDIA's. These rules therefore test that library as "
        "well as the program, and their results may differ with NVIDIA's: {}.",
        library.name, some_of(library.rules)));
  }
  return all;
}

std::string library_behind(const RunResult& run, const judge::Rule& rule) {
  for (const run::OpenLibrary& library : run.libraries) {
    if (std::ranges::count(library.rules, rule.id) > 0) return library.name;
  }
  return "";
}

std::string known_failures_text(const Report& report) {
  const std::size_t known =
      count_cases(report, [](auto& one) { return one.verdict == Verdict::fail && one.known_failure; });
  const std::size_t failed = count_cases(report, [](auto& one) { return one.verdict == Verdict::fail; });
  if (known == 0 && report.list_problems.empty()) return "";
  return fmt::format("Known failures: {} of {} failed cases are listed{}. The exit status is {}.", known, failed,
                     report.list_problems.empty() ? "" : ", and the list is out of date", report.exit_status());
}

std::string provenance(const Report& report) {
  const RunResult& run = report.first();
  return fmt::format("objwire {} {}, fabric {}{}{}", OBJWIRE_VERSION, report.command(), fabric_name(run.options),
                     run.options.device_memory ? ", memory " + memory_name(run) : "",
                     run.watched ? "" : fmt::format(", seed {}", run.options.seed));
}

std::string tally(const RunResult& run) {
  std::vector<std::string> counts;
  for (const Verdict verdict : all_verdicts) counts.push_back(fmt::format("{} {}", run.count(verdict), name(verdict)));
  return some_of(counts);
}

std::string transfers(const RunResult& run) {
  return fmt::format("GET {}, ranged GET {}, PUT {}, UploadPart {}", run.status_of("get"), run.status_of("ranged-get"),
                     run.status_of("put"), run.status_of("upload-part"));
}

std::string some_of(const std::vector<std::string>& names, std::size_t most) {
  const std::size_t shown = std::min(most, names.size());
  return fmt::format("{}{}", fmt::join(std::span(names).first(shown), ", "),
                     names.size() > shown ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::string all_of(const std::set<std::string>& names) { return some_of({names.begin(), names.end()}); }

}  // namespace objwire::report
