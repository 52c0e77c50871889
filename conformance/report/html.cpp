// The page of a test command, `matrix` or `watch`.
#include <fmt/format.h>

#include <algorithm>

#include "report/conclusion.hpp"
#include "report/page.hpp"
#include "report/summary.hpp"
#include "report/text.hpp"
#include "run/saved/secrets.hpp"

namespace objwire::report {
namespace {

using run::CaseResult;
using run::RunResult;
using run::Verdict;

std::string in_words(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '-', ' ');
  return words;
}

// The rules mark code as Markdown does.
std::string rule_markup(std::string_view text) {
  std::string markup;
  bool inside = false;
  for (const char c : markup_text(text)) {
    inside = inside != (c == '`');
    markup += c != '`' ? std::string(1, c) : inside ? "<code>" : "</code>";
  }
  return markup;
}

std::string card(std::string_view title, const std::string& body) {
  return fmt::format("<section class=\"card\"><h3>{}</h3>\n{}</section>\n", title, body);
}

std::string row(std::string_view label, const std::string& cells) {
  return fmt::format("<tr><th scope=\"row\">{}</th>{}</tr>\n", label, cells);
}

std::string overview(const RunResult& run) {
  std::string rows;
  for (const Level& level : levels(run)) {
    std::string counts = fmt::format("{} pass", level.passed);
    if (level.failed > 0) counts += fmt::format(", {} fail", level.failed);
    if (level.skipped > 0) counts += fmt::format(", {} skip", level.skipped);
    if (level.verdict == "not-conformant" && level.failed == 0) counts = "builds on a broken level";
    if (level.verdict == "not-offered") continue;
    rows += row(
        level.name == "core" ? "Core" : level.name,
        fmt::format("<td>{}</td><td class=\"count\">{}</td>", badge(level.verdict, in_words(level.verdict)), counts));
  }
  const std::string features = "<p class=\"quiet\">Features: " + markup_text(extensions(run)) + ".</p>";
  std::string cards = rows.empty() ? "" : card("Levels and features", "<table>" + rows + "</table>" + features);

  rows.clear();
  for (const std::string_view operation : run::headline_operations) {
    const std::string status = run.status_of(operation);
    rows += row(operation_name(operation), "<td>" + badge(status, status == "rdma" ? "by RDMA" : status) + "</td>");
  }
  rows += row("Tokens", "<td>" + markup_text(run.forms.empty() ? "none" : some_of(run.forms)) + "</td>");
  cards += card("Transfers", "<table>" + rows + "</table>");

  rows.clear();
  for (const std::string& variant : run.variants()) rows += "<li>" + markup_text(variant) + "</li>\n";
  cards += card("Permitted variants seen", rows.empty() ? "<p class=\"quiet\">None.</p>" : "<ul>" + rows + "</ul>");

  std::string bar;
  for (const Verdict verdict : all_verdicts) {
    if (const std::size_t count = count_applicable(run, verdict); count > 0)
      bar += fmt::format(R"(<span class="{0}" style="flex:{1}">{1} {0}</span>)", name(verdict), count);
  }
  std::string notices;
  for (const std::string& note : notes(run)) notices += "<p class=\"notice\">" + markup_text(note) + "</p>\n";
  return fmt::format("<div class=\"bar\">{}</div>\n<div class=\"cards\">\n{}</div>\n{}", bar, cards, notices);
}

std::string example(const RunResult& run, const Occurrence& occurrence, const std::string& program) {
  const CaseResult& result = *occurrence.result;
  std::string body = "<p class=\"seen\">" + markup_text(occurrence.seen()) + "</p>\n";
  if (occurrence.known) body += "<p class=\"also\">Listed as known: " + markup_text(*occurrence.known) + "</p>\n";
  body += sequence_diagram(run::excerpt(result.timeline, *occurrence.finding->rule));
  if (const std::string replay = replay_command(run, program, result.id); !replay.empty())
    body += "<pre class=\"replay\" title=\"Runs this case again\">" + markup_text(replay) + "</pre>\n";
  return fmt::format(
      "<details{}><summary>Smallest example: <code>{}</code> <small>The deciding events are "
      "<mark>highlighted</mark>.</small></summary>\n{}</details>\n",
      occurrence.known ? "" : " open", markup_text(result.id), body);
}

std::string other_cases(const Breach& breach) {
  std::string rows;
  for (const Occurrence& other : std::span(breach.occurrences).subspan(1)) {
    rows += fmt::format("<tr><td><code>{}</code></td><td>{} {}{}</td></tr>\n", markup_text(other.result->id),
                        markup_text(other.seen()), other.known ? badge("known", "known") : "",
                        other.finding->also_without_token ? badge("side", "over plain HTTP too") : "");
  }
  if (rows.empty()) return rows;
  return fmt::format("<details><summary>{}</summary>\n<table class=\"list others\">\n{}</table></details>\n",
                     counted(breach.occurrences.size() - 1, "more case"), rows);
}

std::string class_badge(const judge::Rule& rule, bool fails) {
  if (!fails) return badge("warn", "warning: " + in_words(rule.rule_class));
  return badge(rule.risks_data() ? "fail grave" : "fail", in_words(rule.rule_class));
}

std::string breach_card(const RunResult& run, const Breach& breach, const std::string& anchor,
                        const std::string& program) {
  const judge::Rule& rule = *breach.rule;
  std::string badges = class_badge(rule, breach.fails()) + badge("side", rule.role + " at fault");
  if (!run.watched) badges += badge("side", counted(breach.occurrences.size(), "case"));
  if (breach.is_known()) badges += badge("known", "known");
  std::string advice = "<p class=\"hint\"><b>What to change:</b> " + rule_markup(rule.hint) + "</p>\n";
  if (const std::string note = breach.plain_http_note(); !note.empty())
    advice += "<p class=\"also\">" + note + "</p>\n";
  return fmt::format(
      "<article id=\"{0}\" class=\"breach {1}\" data-verdict=\"{1}\"><h3>{2} {3}</h3>\n<blockquote>{4}<small>{5} "
      "<code>spec/{6}</code></small></blockquote>\n{7}{8}{9}</article>\n",
      anchor, breach.fails() ? "fail" : "warn", rule.id, badges, rule_markup(rule.text), rule_markup(rule.reason),
      rule.page, advice, example(run, breach.example(), program), other_cases(breach));
}

// `prefix` keeps the anchors of one pair apart from those of another.
std::string findings(const RunResult& run, const std::string& program, const std::string& prefix) {
  const std::vector<Breach> all = breaches(run);
  if (all.empty()) return "";
  std::string index;
  std::string cards;
  for (const Breach& breach : all) {
    const judge::Rule& rule = *breach.rule;
    const std::string anchor = prefix + rule.id;
    index += row(fmt::format("<a href=\"#{}\">{}</a>", anchor, rule.id),
                 fmt::format("<td>{}</td><td class=\"count\">{}</td><td>{}</td>", class_badge(rule, breach.fails()),
                             run.watched ? "" : counted(breach.occurrences.size(), "case"), rule_markup(rule.hint)));
    cards += breach_card(run, breach, anchor, program);
  }
  index =
      all.size() == 1 ? "" : "<div class=\"card causes scroll\"><table class=\"list\">\n" + index + "</table></div>\n";
  return fmt::format("<section data-group><h2>What went wrong</h2>\n{}{}</section>\n", index, cards);
}

std::string timeline_details(const CaseResult& result, bool verbose) {
  if (result.timeline.empty() || !(verbose || result.blames())) return "";
  const judge::Finding* finding = verbose ? nullptr : first_finding(result);
  const auto lines =
      run::lines_of(finding == nullptr ? result.timeline : run::excerpt(result.timeline, *finding->rule));
  return fmt::format("<details class=\"timeline\"><summary>Timeline</summary><pre>{}</pre></details>",
                     markup_text(fmt::format("{}", fmt::join(lines, "\n"))));
}

std::string case_row(const CaseResult& result, bool verbose) {
  std::vector<std::string> rules;
  for (const judge::Finding& finding : result.findings) rules.push_back(finding.rule->id);
  const std::string_view verdict = name(result.verdict);
  return fmt::format(
      "<tr data-verdict=\"{}\"><td>{}</td><td><code>{}</code></td><td>{}{}</td><td class=\"quiet\">{}</td></tr>\n",
      verdict, badge(verdict, verdict), markup_text(result.id),
      result.message.empty() ? rule_markup(result.vector->note) : markup_text(result.message),
      timeline_details(result, verbose), some_of(result.blames() ? rules : result.vector->rules));
}

std::string untested(const RunResult& run) {
  std::string rows;
  const std::vector<std::string> musts = run.untested_musts();
  for (const std::string& id : musts) rows += row(id, "<td>" + rule_markup(judge::find_rule(id)->text) + "</td>");
  std::string body = rows.empty() ? "<p>Some case exercised every MUST that applies.</p>\n"
                                  : fmt::format(
                                        "<details><summary>{} MUST{} that nothing exercised: {}</summary>\n<table "
                                        "class=\"list\">{}</table></details>\n",
                                        musts.size(), musts.size() == 1 ? "" : "s", some_of(musts, 10), rows);
  for (const Verdict verdict : {Verdict::error, Verdict::skip}) {
    for (const Reason& reason : reasons(run, verdict)) {
      body += fmt::format("<details><summary>{} {}</summary><p><code>{}</code></p></details>\n",
                          badge(name(verdict), fmt::format("{} {}", reason.ids.size(), name(verdict))),
                          markup_text(reason.text), markup_text(some_of(reason.ids)));
    }
  }
  return "<h2>Not tested</h2>\n<div class=\"card untested\">\n" + body + "</div>\n";
}

std::string cases(const RunResult& run, bool verbose) {
  std::map<std::string, std::vector<const CaseResult*>> groups;
  for (const CaseResult& result : run.cases) {
    if (verbose || !result.is_not_offered()) groups[result.vector->group()].push_back(&result);
  }
  std::string list;
  for (const auto& [group, members] : groups) {
    std::string rows;
    for (const CaseResult* result : members) rows += case_row(*result, verbose);
    std::string counts;
    for (const Verdict verdict : all_verdicts) {
      const auto count = std::ranges::count(members, verdict, &CaseResult::verdict);
      if (count > 0) counts += badge(name(verdict), fmt::format("{} {}", count, name(verdict)));
    }
    list += fmt::format(
        "<details data-group{}><summary><b>{}</b>{}</summary>\n<div class=\"scroll\"><table "
        "class=\"list cases\">\n{}</table></div></details>\n",
        groups.size() == 1 ? " open" : "", group, counts, rows);
  }
  return fmt::format("<section data-group><h2>{}</h2>\n<div class=\"card groups\">\n{}</div></section>\n",
                     run.watched ? "Rules judged" : "Cases", list);
}

std::string matrix_table(const run::Matrix& matrix) {
  std::string rows;
  for (const run::Pairing& pairing : matrix.pairings) {
    rows += fmt::format("<tr><td>{}</td><td>{}</td>", markup_text(pairing.client), markup_text(pairing.server));
    for (const vector::Form form : run::all_forms) {
      const std::string cell = pairing.cell(form);
      rows += "<td>" + badge(cell == "-" ? "untested" : cell.ends_with("pass") ? "pass" : "fail", cell) + "</td>";
    }
    const std::string_view verdict = name(pairing.result.overall());
    rows += fmt::format("<td><a href=\"#pair-{}\">{}</a></td></tr>\n", &pairing - matrix.pairings.data() + 1,
                        in_words(verdict));
  }
  return "<div class=\"card scroll\"><table class=\"list matrix\">\n<tr><th>Client</th><th>Server</th><th>Text over "
         "DC</th><th>ow1 over DC</th><th>ow1 over RC</th><th>Verdict</th></tr>\n" +
         rows + "</table></div>\n";
}

constexpr std::string_view filter = R"(<search id="filter" hidden>
<input type="search" placeholder="Filter by case, rule or text" aria-label="Filter">
<select aria-label="Verdict"><option value="">Every verdict</option><option>fail</option><option>warn</option>
<option>error</option><option>skip</option><option>pass</option></select><output></output></search>
)";

Facts subjects(const RunResult& run) {
  const run::Options& options = run.options;
  return {{"Client", run.client_name.empty() ? saved::shown_command(options.adapter) : run.client_name},
          {"Server", saved::shown_command(options.launch) + options.endpoint},
          {"Dialect", options.access.dialect},
          {"Token header", options.access.token_header},
          {"Size cap", options.access.max_size ? fmt::format("{} bytes", *options.access.max_size) : ""}};
}

}  // namespace

std::string to_html(const Report& report) {
  const RunResult& first = report.first();
  const Conclusion verdict = conclusion(report);
  Banner banner{report.command(),
                name(report.matrix.overall()),
                verdict.verdict,
                verdict.detail,
                {{"Version", OBJWIRE_VERSION},
                 {"Fabric", fabric_name(first.options)},
                 {"Memory", memory_name(first)},
                 {"Seed", first.watched ? "" : std::to_string(first.options.seed)},
                 {"Time", fmt::format("{:.1f} s", report.matrix.seconds())},
                 {"Filters", some_of(first.options.filters)}},
                verdict.scope};
  std::string body;
  if (const std::string known = known_failures_text(report); !known.empty())
    body += "<p class=\"notice\">" + known + "</p>\n";
  for (const std::string& problem : report.list_problems)
    body += "<p class=\"notice fail\">" + markup_text(problem) + "</p>\n";
  const auto details = [&](const RunResult& run, const std::string& prefix) {
    return findings(run, report.program, prefix) + untested(run) + cases(run, report.verbose);
  };
  if (!report.is_matrix()) {
    std::ranges::copy(subjects(first), std::back_inserter(banner.facts));
    return page(banner, body + overview(first) + std::string(filter) + details(first, ""));
  }
  body += matrix_table(report.matrix) + std::string(filter);
  std::size_t number = 0;
  for (const auto& [client, server, run] : report.matrix.pairings) {
    const std::string_view overall = name(run.overall());
    const std::string anchor = fmt::format("pair-{}", ++number);
    body += fmt::format(
        "<details class=\"pair\" data-group{}><summary id=\"{}\">{} with {} "
        "{}</summary>\n<p>{}</p>\n{}{}{}</details>\n",
        run.overall() == RunResult::Overall::conformant ? "" : " open", anchor, markup_text(client),
        markup_text(server), badge(overall, in_words(overall)), markup_text(conclusion(run).text()),
        fact_list(subjects(run)), overview(run), details(run, anchor + "-"));
  }
  return page(banner, body);
}

}  // namespace objwire::report
