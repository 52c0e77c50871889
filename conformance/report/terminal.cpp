#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "report/summary.hpp"
#include "report/text.hpp"

namespace objwire::report {
namespace {

using run::CaseResult;
using run::RunResult;
using run::Verdict;

std::string field(std::string_view label, std::string_view text) {
  return fmt::format("  {:<10}{}\n", label, wrap(text, 12));
}

std::string findings_text(const RunResult& run, const std::string& program, bool verbose) {
  std::string text;
  for (const Breach& breach : breaches(run)) {
    std::map<std::string, std::vector<std::string>> known;
    for (const CaseResult* result : breach.cases) {
      if (result->known_failure && breach.rule->must && !verbose) {
        known[*result->known_failure].push_back(result->id);
      } else {
        text += finding_text(run, *result, program, result == breach.cases.front());
      }
    }
    for (const auto& [reason, ids] : known)
      text +=
          fmt::format("KNOWN {}\n\n", wrap(fmt::format("[{}] {}: {}", breach.rule->id, some_of(ids, 3), reason), 6));
  }
  return text;
}

std::string reasons_text(const RunResult& run, Verdict verdict, std::string_view heading) {
  std::string text;
  for (const auto& [reason, ids] : reasons(run, verdict)) {
    text += fmt::format("{} {}\n", heading, wrap(fmt::format("{}: {}", some_of(ids, 3), reason), heading.size() + 1));
  }
  return text.empty() ? text : text + "\n";
}

std::string conclusion_text(const RunResult& run) {
  auto [headline, detail] = conclusion(run);
  std::ranges::transform(headline, headline.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });
  if (!detail.empty()) headline += (run.overall() == RunResult::Overall::conformant ? " " : ": ") + detail;
  return wrap(headline, 2) + "\n";
}

std::string run_text(const Report& report, const RunResult& run, bool verbose) {
  std::string text;
  for (const CaseResult& one : run.cases) {
    if (verbose) text += fmt::format("{:<6}{:<60}{:6.2f} s  {}\n", name(one.verdict), one.id, one.seconds, one.message);
  }
  text += findings_text(run, report.program, verbose) + reasons_text(run, Verdict::error, "ERROR") +
          reasons_text(run, Verdict::skip, "SKIP");
  for (const std::string& note : notes(run)) text += fmt::format("NOTE {}\n\n", wrap(note, 5));

  text += provenance(report) + "\n";
  if (!run.client_name.empty()) text += field("client", run.client_name);
  text += field("transfers", transfers(run));
  text += field("features", run.features.empty() ? "none" : all_of(run.features));
  text += field("forms", run.forms.empty() ? "none in common" : some_of(run.forms));
  if (const auto variants = run.variants(); !variants.empty())
    text += field("variants", fmt::format("{}", fmt::join(variants, "; ")));
  const auto untested = run.untested_musts();
  text += field("untested", untested.empty() ? "no MUST"
                                             : fmt::format("{} MUST{}: {}", untested.size(),
                                                           untested.size() == 1 ? "" : "s", some_of(untested, 10)));
  text += field(run.watched ? "rules" : "cases", fmt::format("{}, in {:.1f} s", tally(run), run.seconds));
  return text + conclusion_text(run);
}

std::string matrix_text(const Report& report, bool verbose) {
  std::string text;
  std::string table = fmt::format("{:<16} {:<16} {:<16}{:<16}{:<16}{}\n", "CLIENT", "SERVER", "TEXT OVER DC",
                                  "OW1 OVER DC", "OW1 OVER RC", "VERDICT");
  for (const run::Pairing& pairing : report.matrix.pairings) {
    const RunResult& result = pairing.result;
    if (verbose || result.overall() != RunResult::Overall::conformant || result.count(Verdict::warn) > 0)
      text += fmt::format("=== {} with {}\n\n{}\n", pairing.client, pairing.server, run_text(report, result, verbose));
    table += fmt::format("{:<16} {:<16} ", pairing.client, pairing.server);
    for (const vector::Form form : run::all_forms) table += fmt::format("{:<16}", pairing.cell(form));
    table += fmt::format("{}\n", name(result.overall()));
  }
  return fmt::format("{}{}{}: {}, in {:.1f} s\n", text, table, provenance(report), name(report.matrix.overall()),
                     report.matrix.seconds());
}

}  // namespace

std::string finding_text(const RunResult& run, const CaseResult& result, const std::string& program, bool in_full) {
  const judge::Rule& rule = *result.findings.front().rule;
  std::string text =
      fmt::format("{} {}  [{}] {}, {}\n", rule.must ? "FAIL" : "WARN", result.id, rule.id, rule.role, rule.rule_class);
  if (result.known_failure) text += field("known", *result.known_failure);
  if (in_full) text += field("expected", fmt::format("{} (spec/{})", rule.text, rule.page));
  text += field("seen", result.message);
  if (const std::string library = library_behind(run, rule); !library.empty())
    text += field("library", fmt::format("This rule also tests objwire's {}, which stood in for NVIDIA's.", library));
  for (const judge::Finding& other : std::span(result.findings).subspan(1))
    text += field("also", fmt::format("[{}] {}", other.rule->id, other.seen));
  for (const run::Moment& moment : result.timeline)
    text += fmt::format("  {:<10}{}\n", &moment == result.timeline.data() ? "timeline" : "", moment.line());
  const std::string replay = replay_command(run, program, result.id);
  return text + (replay.empty() ? "\n" : fmt::format("  {:<10}{}\n\n", "replay", replay));
}

Meter::~Meter() {
  if (done_ > 0 && isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K");
}

void Meter::advance(std::size_t total, bool bad) {
  bad_ += bad ? 1 : 0;
  const std::string line = fmt::format("{} of {} done, {} failed", ++done_, total, bad_);
  if (isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "\r\033[K{}", line);
  } else if (io::Clock::now() > next_line_) {
    fmt::print(stderr, "{}\n", line);
    next_line_ = io::after(io::Milliseconds(5000));
  }
}

std::string to_text(const Report& report, bool verbose) {
  std::string text = report.is_matrix() ? matrix_text(report, verbose) : run_text(report, report.first(), verbose);
  for (const std::string& problem : report.list_problems) text += wrap(problem, 2) + "\n";
  if (const std::string known = known_failures_text(report); !known.empty()) text += known + "\n";
  return clean(text);
}

std::string to_text(const std::vector<run::Trial>& trials, bool with_coverage) {
  std::vector<run::Trial> sorted = trials;
  std::ranges::stable_sort(sorted, {}, [](const run::Trial& trial) { return judge::find_rule(trial.mutant->rule); });
  const bool legal = trials.front().mutant->rule.empty();
  std::string text = legal ? "" : fmt::format("{:<8}{:<46}{:<44}{}\n", "RULE", "VECTOR", "MUTANT", "RESULT");
  for (const auto& [mutant, as_expected, detail] : sorted) {
    if (!legal) text += fmt::format("{:<8}{:<46}", mutant->rule, mutant->vector);
    text += fmt::format("{:<44}{}\n", mutant->name,
                        as_expected ? (legal ? "passes" : "killed") : (legal ? "BLAMED" : "SURVIVED"));
    if (!as_expected) text += fmt::format("        {}\n", wrap(detail, 8));
  }
  text += fmt::format("\n{} of {} {}\n", std::ranges::count(trials, true, &run::Trial::as_expected), trials.size(),
                      legal ? "legal peers pass" : "mutants killed");
  if (!with_coverage) return text;
  const run::Coverage coverage = run::coverage(trials);
  text += fmt::format(
      "{} of {} MUSTs covered; unobservable: {}\n", coverage.covered.size(), coverage.musts(),
      coverage.unobservable.empty() ? "none" : some_of({coverage.unobservable.begin(), coverage.unobservable.end()}));
  if (!coverage.uncovered.empty())
    text += wrap("NOT COVERED: " + some_of({coverage.uncovered.begin(), coverage.uncovered.end()}), 2) + "\n";
  return text;
}

}  // namespace objwire::report
