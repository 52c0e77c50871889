// A summary for a CI job's page. A peer's text goes only in <pre>, where nothing makes a link of it.
#include <fmt/format.h>

#include "report/summary.hpp"
#include "report/text.hpp"
#include "wire/text.hpp"

namespace objwire::report {
namespace {

using run::RunResult;
using run::Verdict;

// GitHub shows no summary of over 1 MiB.
constexpr std::size_t most_detail = 800 << 10;

std::string preformatted(std::string_view text) { return "<pre>" + markup_text(wire::trim(text)) + "</pre>\n\n"; }

std::string facts(const RunResult& run) {
  std::string text = "| | |\n|---|---|\n";
  const auto row = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("| {} | {} |\n", label, markdown_text(value));
  };
  row(run.watched ? "Rules" : "Cases", fmt::format("{}, in {:.1f} s", tally(run), run.seconds));
  row("Filters", some_of(run.options.filters));
  row("Transfers", transfers(run));
  row("Forms of token", some_of(run.forms));
  row("Variants", fmt::format("{}", fmt::join(run.variants(), "; ")));
  const auto untested = run.untested_musts();
  row("MUSTs not tested", untested.empty() ? "none" : fmt::format("{}: {}", untested.size(), some_of(untested)));
  if (!run.watched) text += "\n| Level | Verdict | Passed | Failed | Skipped |\n|---|---|--:|--:|--:|\n";
  for (const Level& level : levels(run)) {
    text += fmt::format("| {} | {} | {} | {} | {} |\n", level.name, level.verdict, level.passed, level.failed,
                        level.skipped);
  }
  return text + "\n";
}

std::string findings(const RunResult& run, const std::string& program, std::size_t& room) {
  std::string text;
  for (const Breach& breach : breaches(run)) {
    const judge::Rule& rule = *breach.rule;
    std::vector<std::string> ids;
    for (const run::CaseResult* result : breach.cases) ids.push_back(result->id);
    text += fmt::format("#### {} {} ({}, {})\n\n> {}\n\nIn {}.\n\n",
                        breach.is_known() ? "Known failure:"
                        : rule.must       ? "Failed:"
                                          : "Warning:",
                        rule.id, rule.role, rule.rule_class, rule.text, markdown_text(some_of(ids, 8)));
    const std::string detail = preformatted(finding_text(run, *breach.cases.front(), program, false));
    if (detail.size() > room) continue;
    room -= detail.size();
    text += detail;
  }
  for (const Verdict verdict : {Verdict::error, Verdict::skip}) {
    std::string lines;
    for (const auto& [reason, ids] : reasons(run, verdict)) lines += wrap(some_of(ids, 3) + ": " + reason, 2) + "\n";
    if (lines.empty()) continue;
    text += fmt::format("#### {}\n\n{}", verdict == Verdict::skip ? "Skipped" : "Could not run", preformatted(lines));
  }
  if (!notes(run).empty()) text += "#### Notes\n\n";
  for (const std::string& note : notes(run)) text += preformatted(wrap(note, 0));
  return text;
}

std::string table(const run::Matrix& matrix) {
  std::string text =
      "| Client | Server | Text over DC | ow1 over DC | ow1 over RC | Verdict |\n|---|---|---|---|---|---|\n";
  for (const run::Pairing& pairing : matrix.pairings) {
    text += fmt::format("| {} | {} |", markdown_text(pairing.client), markdown_text(pairing.server));
    for (const vector::Form form : run::all_forms) text += fmt::format(" {} |", pairing.cell(form));
    text += fmt::format(" {} |\n", name(pairing.result.overall()));
  }
  return text + "\n";
}

}  // namespace

std::string to_markdown(const Report& report) {
  const Conclusion verdict = conclusion(report);
  std::string text = fmt::format("## {}{}\n\n{}\n\n", verdict.headline,
                                 verdict.detail.empty() ? "" : ": " + markdown_text(verdict.detail),
                                 markdown_text(provenance(report)));
  if (const std::string known = known_failures_text(report); !known.empty()) text += known + "\n\n";
  for (const std::string& problem : report.list_problems) text += preformatted(wrap(problem, 2));
  if (report.is_matrix()) text += table(report.matrix);
  std::size_t room = most_detail;
  for (const run::Pairing& pairing : report.matrix.pairings) {
    if (report.is_matrix())
      text += fmt::format("### {} with {}\n\n", markdown_text(pairing.client), markdown_text(pairing.server));
    if (!pairing.result.client_name.empty()) text += preformatted("client: " + pairing.result.client_name);
    text += facts(pairing.result) + findings(pairing.result, report.program, room);
  }
  return text;
}

}  // namespace objwire::report
