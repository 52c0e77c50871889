#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "report/conclusion.hpp"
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

std::string timeline_text(const std::vector<run::Moment>& timeline) {
  std::string text;
  for (const std::string& line : run::lines_of(timeline))
    text += fmt::format("  {:<10}{}\n", text.empty() ? "timeline" : "", line);
  return text;
}

std::string heading_text(const judge::Finding& finding, std::string_view cases) {
  const judge::Rule& rule = *finding.rule;
  return fmt::format("{} {}  [{}] {}, {}\n", finding.fails() ? "FAIL" : "WARN", cases, rule.id, rule.role,
                     rule.rule_class);
}

std::string rule_text(const judge::Rule& rule) {
  return field("expected", fmt::format("{} (spec/{})", rule.text, rule.page)) + field("hint", rule.hint);
}

std::string breach_text(const RunResult& run, const Breach& breach, const Report& report) {
  const judge::Rule& rule = *breach.rule;
  const std::vector<std::string> ids = breach.case_ids();
  if (breach.is_known() && !report.verbose)
    return fmt::format("KNOWN {}\n\n",
                       wrap(fmt::format("[{}] {}: {}", rule.id, some_of(ids, 3), *breach.example().known), 6));

  const std::vector<std::string> others(ids.begin() + 1, ids.end());
  std::string text = heading_text(*breach.example().finding,
                                  ids.front() + (others.empty() ? "" : " and " + counted(others.size(), "more case")));
  text += rule_text(rule);
  // The example carries its own label.
  if (const std::string note = breach.plain_http_note(); !note.empty() && !breach.example().finding->also_without_token)
    text += field("baseline", note);
  text += evidence_text(run, breach.example(), report.program);
  if (!report.verbose) return text + (others.empty() ? "" : field("also in", some_of(others, 3))) + "\n";
  for (const Occurrence& other : std::span(breach.occurrences).subspan(1))
    text += "\n" + heading_text(*other.finding, other.result->id) + evidence_text(run, other, report.program);
  return text + "\n";
}

std::string reasons_text(const RunResult& run, Verdict verdict, std::string_view heading, const Report& report) {
  constexpr std::size_t most_reasons = 4;
  std::string text;
  std::size_t shown = 0;
  std::size_t other_cases = 0;
  for (const Reason& reason : reasons(run, verdict)) {
    if (++shown > most_reasons && !report.verbose) {
      other_cases += reason.ids.size();
      continue;
    }
    const std::string line = fmt::format("{}: {}", some_of(reason.ids, 2), reason.text);
    text += fmt::format("{} {}\n", heading, wrap(line, heading.size() + 1));
    if (verdict == Verdict::fail)
      text += fmt::format("  {:<10}{} --verbose\n", "replay", replay_command(run, report.program, reason.ids.front()));
  }
  if (other_cases > 0)
    text += fmt::format("{} {}, for other reasons that --verbose lists\n", heading, counted(other_cases, "more case"));
  return text.empty() ? text : text + "\n";
}

std::string conclusion_text(Conclusion conclusion) {
  for (char& letter : conclusion.verdict) letter = static_cast<char>(std::toupper(letter));
  return wrap(conclusion.text(), 2) + "\n";
}

// The timelines of a whole run would bury the list, so they come only with a filter.
std::string case_list(const RunResult& run) {
  std::string text;
  for (const CaseResult& one : run.cases) {
    text += fmt::format("{:<6}{:<60}{:6.2f} s  {}\n", name(one.verdict), one.id, one.seconds, one.message);
    if (!run.options.filters.empty()) text += timeline_text(one.timeline);
  }
  return text + "\n";
}

std::string run_text(const Report& report, const RunResult& run) {
  std::string text = report.verbose ? case_list(run) : "";
  for (const Breach& breach : breaches(run)) text += breach_text(run, breach, report);
  text += reasons_text(run, Verdict::fail, "FAIL", report);
  text += reasons_text(run, Verdict::error, "ERROR", report);
  text += reasons_text(run, Verdict::skip, "SKIP", report);
  for (const std::string& note : notes(run)) text += fmt::format("NOTE {}\n\n", wrap(note, 5));

  text += provenance(report) + "\n";
  if (!run.client_name.empty()) text += field("client", run.client_name);
  text += field("transfers", transfers(run));
  text += field("features", extensions(run));
  text += field("forms", run.forms.empty() ? "none in common" : some_of(run.forms));
  if (const auto variants = run.variants(); !variants.empty())
    text += field("variants", fmt::format("{}", fmt::join(variants, "; ")));
  const auto untested = run.untested_musts();
  text += field("untested", untested.empty() ? "no MUST"
                                             : fmt::format("{} MUST{}: {}", untested.size(),
                                                           untested.size() == 1 ? "" : "s", some_of(untested, 10)));
  text += field(run.watched ? "rules" : "cases", fmt::format("{}, in {:.1f} s", tally(run), run.seconds));
  return text + conclusion_text(conclusion(run));
}

std::string matrix_text(const Report& report) {
  std::string text;
  std::string table = fmt::format("{:<16} {:<16} {:<16}{:<16}{:<16}{}\n", "CLIENT", "SERVER", "TEXT OVER DC",
                                  "OW1 OVER DC", "OW1 OVER RC", "VERDICT");
  for (const run::Pairing& pairing : report.matrix.pairings) {
    const RunResult& result = pairing.result;
    if (report.verbose || result.overall() != RunResult::Overall::conformant || result.count(Verdict::warn) > 0)
      text += fmt::format("=== {} with {}\n\n{}\n", pairing.client, pairing.server, run_text(report, result));
    table += fmt::format("{:<16} {:<16} ", pairing.client, pairing.server);
    for (const vector::Form form : run::all_forms) table += fmt::format("{:<16}", pairing.cell(form));
    table += fmt::format("{}\n", name(result.overall()));
  }
  return fmt::format("{}{}{}: {}, in {:.1f} s\n{}", text, table, provenance(report), name(report.matrix.overall()),
                     report.matrix.seconds(), conclusion_text(conclusion(report)));
}

}  // namespace

std::string evidence_text(const RunResult& run, const Occurrence& occurrence, const std::string& program) {
  const judge::Rule& rule = *occurrence.finding->rule;
  std::string text = occurrence.known ? field("known", *occurrence.known) : "";
  text += field("seen", occurrence.seen());
  if (occurrence.finding->also_without_token) text += field("baseline", fmt::format("{}.", plain_http_label));
  if (const std::string library = library_behind(run, rule); !library.empty())
    text += field("library", fmt::format("This rule also tests objwire's {}, which stood in for NVIDIA's.", library));
  text += timeline_text(run::excerpt(occurrence.result->timeline, rule));
  const std::string replay = replay_command(run, program, occurrence.result->id);
  return replay.empty() ? text : text + fmt::format("  {:<10}{}\n", "replay", replay);
}

std::string case_text(const RunResult& run, const CaseResult& result, const std::string& program) {
  const judge::Finding& first = result.findings.front();
  std::string text = heading_text(first, result.id) + rule_text(*first.rule);
  text += evidence_text(run, {&result, &first, result.known_failure}, program);
  for (const judge::Finding& other : std::span(result.findings).subspan(1)) {
    const std::string label = other.also_without_token ? fmt::format(". {}.", plain_http_label) : "";
    text += field("also", fmt::format("[{}] {}{}", other.rule->id, other.seen, label));
  }
  return text;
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

std::string to_text(const Report& report) {
  std::string text = report.is_matrix() ? matrix_text(report) : run_text(report, report.first());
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
