// The file of --write-known-failures.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "report/summary.hpp"
#include "report/text.hpp"
#include "vector/known_failures.hpp"

namespace objwire::report {
namespace {

// A glob that matches the name, and has no character that means something in the list.
std::string glob_for(std::string name) {
  const auto is_special = [](unsigned char c) {
    return std::isalnum(c) == 0 && std::string_view("._-").find(static_cast<char>(c)) == std::string_view::npos;
  };
  std::ranges::replace_if(name, is_special, '?');
  return name;
}

std::string list_line(std::string_view name, std::string_view reason) {
  return fmt::format("{:<11} {}\n", name, reason);
}

std::string lines_for(const run::RunResult& run, const std::string& prefix) {
  std::string lines;
  for (const Breach& breach : breaches(run)) {
    if (!breach.fails()) continue;
    const std::string seen = fmt::format("Broken in {}, such as {}.", counted(breach.occurrences.size(), "case"),
                                         breach.example().result->id);
    lines += list_line(prefix + breach.rule->id, breach.example().known.value_or(seen));
  }
  for (const run::CaseResult& result : run.cases) {
    if (result.verdict != run::Verdict::fail || !result.findings.empty()) continue;
    lines += list_line(prefix + glob_for(result.id), result.known_failure.value_or("The vector expects otherwise."));
  }
  return lines;
}

}  // namespace

std::string to_known_failures(const Report& report) {
  std::string text = "# Known failures, for --known-failures. Each line has a rule or a case, and then the reason.\n";
  bool incomplete = false;
  bool erred = false;
  for (const auto& [client, server, run] : report.matrix.pairings) {
    text += lines_for(run, report.is_matrix() ? fmt::format("{}:{}:", glob_for(client), glob_for(server)) : "");
    incomplete = incomplete || (!run.stopped && !run.missing().empty());
    erred = erred || run.count(run::Verdict::error) > 0;
  }
  if (incomplete) text += list_line(vector::incomplete_entry, "Some mandatory cases are skipped or declined.");
  if (erred) text += "# Some cases ended as errors, which no list excuses.\n";
  if (report.matrix.is_partial()) text += "# The run stopped early, so a whole run may find more failures.\n";
  return clean(text);
}

}  // namespace objwire::report
