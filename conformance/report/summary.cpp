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
    const auto breaks = [&](auto& finding) { return finding.fails() && level_of(result, finding.rule) == name; };
    if (result.verdict == Verdict::fail && !result.findings.empty()) {
      level.failed += std::ranges::any_of(result.findings, breaks) ? 1 : 0;
      continue;
    }
    const auto& cited = result.vector->rules;
    if (level_of(result, cited.empty() ? nullptr : judge::find_rule(cited.front())) != name) continue;
    level.failed += result.verdict == Verdict::fail ? 1 : 0;
    erred = erred || result.verdict == Verdict::error;
    lacking = lacking || (result.mandatory && result.verdict == Verdict::skip);
    level.skipped += result.verdict == Verdict::skip && !result.is_not_offered() ? 1 : 0;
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
  if (first().explored) return "explore";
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

std::vector<Level> levels(const RunResult& run) {
  std::vector<Level> found;
  if (run.watched || run.explored) return found;
  for (const Step& step : ladder) {
    const auto below = std::ranges::find(found, step.needs, &Level::name);
    found.push_back(
        judge_level(run, step.name, below != found.end() && below->verdict == run::name(Overall::not_conformant)));
  }
  return found;
}

std::vector<Reason> reasons(const RunResult& run, Verdict verdict) {
  std::vector<Reason> found;
  for (const CaseResult& result : run.cases) {
    if (result.verdict != verdict || first_finding(result) != nullptr || result.is_not_offered()) continue;
    // What follows a colon varies from case to case.
    const std::size_t end = verdict == Verdict::skip ? result.message.find(": \"") : std::string::npos;
    const std::string text = result.message.substr(0, end);
    auto reason = std::ranges::find(found, text, &Reason::text);
    if (reason == found.end()) reason = found.insert(reason, Reason{text});
    reason->ids.push_back(result.id);
    reason->mandatory = reason->mandatory || result.mandatory;
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const Reason& one) { return std::pair(one.mandatory, one.ids.size()); });
  return found;
}

std::size_t count_applicable(const RunResult& run, Verdict verdict) {
  return std::ranges::count_if(run.cases, [&](auto& one) { return one.verdict == verdict && !one.is_not_offered(); });
}

std::string extensions(const RunResult& run) {
  const std::size_t idle = std::ranges::count_if(run.cases, &CaseResult::is_not_offered);
  std::set<std::string> features = run.features;
  // A feature that was offered is not thereby shown to work.
  for (const Level& level : levels(run)) {
    const std::string feature(level.name);
    if (level.verdict == "untested" && features.erase(feature) > 0) features.insert(feature + " (untested)");
  }
  if (idle == 0) return features.empty() ? "none" : all_of(features);
  const std::string left_out = counted(idle, "optional case") + " left out";
  if (run.features.empty()) return fmt::format("extensions not offered ({})", left_out);
  return fmt::format("{}; other extensions not offered ({})", all_of(features), left_out);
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
  for (const Verdict verdict : all_verdicts)
    counts.push_back(fmt::format("{} {}", count_applicable(run, verdict), name(verdict)));
  return some_of(counts);
}

std::string transfers(const RunResult& run) {
  return fmt::format("GET {}, ranged GET {}, PUT {}, UploadPart {}", run.status_of("get"), run.status_of("ranged-get"),
                     run.status_of("put"), run.status_of("upload-part"));
}

std::string_view operation_name(std::string_view operation) {
  static constexpr std::string_view names[] = {"GET", "ranged GET", "PUT", "UploadPart"};
  return names[std::ranges::find(run::headline_operations, operation) - std::begin(run::headline_operations)];
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string some_of(const std::vector<std::string>& names, std::size_t most) {
  const std::size_t shown = std::min(most, names.size());
  return fmt::format("{}{}", fmt::join(std::span(names).first(shown), ", "),
                     names.size() > shown ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::string all_of(const std::set<std::string>& names) { return some_of({names.begin(), names.end()}); }

}  // namespace objwire::report
