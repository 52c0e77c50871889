// A summary for a CI job's page. A peer's text goes only in <pre>, where nothing makes a link of it.
#include <fmt/format.h>

#include "report/conclusion.hpp"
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
  row("Features", extensions(run));
  row("Forms of token", some_of(run.forms));
  row("Variants", fmt::format("{}", fmt::join(run.variants(), "; ")));
  const auto untested = run.untested_musts();
  row("MUSTs not tested", untested.empty() ? "none" : fmt::format("{}: {}", untested.size(), some_of(untested)));
  if (!run.watched) text += "\n| Level | Verdict | Passed | Failed | Skipped |\n|---|---|--:|--:|--:|\n";
  for (const Level& level : levels(run)) {
    if (level.verdict == "not-offered") continue;
    text += fmt::format("| {} | {} | {} | {} | {} |\n", level.name, level.verdict, level.passed, level.failed,
                        level.skipped);
  }
  return text + "\n";
}

std::string findings(const RunResult& run, const std::string& program, std::size_t& room) {
  std::string text;
  for (const Breach& breach : breaches(run)) {
    const judge::Rule& rule = *breach.rule;
    const char* outcome = breach.is_known() ? "Known failure" : breach.fails() ? "Failed" : "Warning";
    text += fmt::format("#### {}: {} ({}, {})\n\n> {}\n\n**Hint:** {}\n\n", outcome, rule.id, rule.role,
                        rule.rule_class, rule.text, rule.hint);
    if (const std::string note = breach.plain_http_note(); !note.empty()) text += note + "\n\n";
    if (!run.watched) {
      text += fmt::format("In {}: {}.\n\n", counted(breach.occurrences.size(), "case"),
                          markdown_text(some_of(breach.case_ids(), 8)));
    }
    const std::string detail =
        preformatted(fmt::format("{}\n{}", breach.example().result->id, evidence_text(run, breach.example(), program)));
    if (detail.size() > room) continue;
    room -= detail.size();
    text += detail;
  }
  for (const auto& [verdict, title] : {std::pair{Verdict::fail, "Unmet expectations"},
                                       {Verdict::error, "Could not run"},
                                       {Verdict::skip, "Skipped"}}) {
    std::string lines;
    for (const Reason& reason : reasons(run, verdict))
      lines += wrap(some_of(reason.ids, 3) + ": " + reason.text, 2) + "\n";
    if (!lines.empty()) text += fmt::format("#### {}\n\n{}", title, preformatted(lines));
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
  const Conclusion headline = conclusion(report);
  std::string text = fmt::format("## {}{}\n\n{}\n\n{}\n\n", headline.verdict,
                                 headline.detail.empty() ? "" : ": " + markdown_text(headline.detail),
                                 markdown_text(headline.scope), markdown_text(provenance(report)));
  if (const std::string known = known_failures_text(report); !known.empty()) text += known + "\n\n";
  for (const std::string& problem : report.list_problems) text += preformatted(wrap(problem, 2));
  if (report.is_matrix()) text += table(report.matrix);
  std::size_t room = most_detail;
  for (const run::Pairing& pairing : report.matrix.pairings) {
    if (report.is_matrix()) {
      text += fmt::format("### {} with {}\n\n{}\n\n", markdown_text(pairing.client), markdown_text(pairing.server),
                          markdown_text(conclusion(pairing.result).text()));
    }
    if (!pairing.result.client_name.empty()) text += preformatted("client: " + pairing.result.client_name);
    text += facts(pairing.result) + findings(pairing.result, report.program, room);
  }
  return text;
}

}  // namespace objwire::report
