#include "report/conclusion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/summary.hpp"

namespace objwire::report {
namespace {

using run::RunResult;
using run::Verdict;
using Overall = RunResult::Overall;

constexpr std::size_t most_rules_named = 12;
constexpr std::size_t most_capabilities_named = 6;

std::vector<std::string> broken_musts(const RunResult& run, bool data_loss) {
  std::vector<std::string> ids;
  for (const Breach& breach : breaches(run)) {
    if (breach.fails() && breach.rule->risks_data() == data_loss) ids.push_back(breach.rule->id);
  }
  return ids;
}

std::string cause_of_failure(const RunResult& run) {
  const std::string grave = some_of(broken_musts(run, true), most_rules_named);
  const std::string others = some_of(broken_musts(run, false), most_rules_named);
  if (grave.empty() && others.empty()) return "it does not do what a vector expects, though no rule was seen broken";
  if (grave.empty()) return fmt::format("it breaks {}, but no risk of data loss was seen", others);
  return fmt::format("it risks data loss ({}){}", grave, others.empty() ? "" : ", and also breaks " + others);
}

std::string capabilities_scope(const std::set<std::string>& undeclared) {
  if (undeclared.empty()) return "";
  return fmt::format(" Capabilities that were not declared, and so not tested: {}.",
                     some_of({undeclared.begin(), undeclared.end()}, most_capabilities_named));
}

std::string scope_of(const RunResult& run) {
  std::map<std::string, std::vector<std::string>> by_status;
  for (const std::string_view operation : run::headline_operations)
    by_status[run.status_of(operation)].emplace_back(operation_name(operation));
  std::string scope =
      fmt::format("Shown by RDMA: {}.", by_status["rdma"].empty() ? "none" : some_of(by_status["rdma"]));
  for (const auto& [status, label] :
       {std::pair{"failed", "Failed"}, {"declined", "Declined"}, {"untested", "Untested"}}) {
    if (!by_status[status].empty()) scope += fmt::format(" {}: {}.", label, some_of(by_status[status]));
  }
  return scope + capabilities_scope(run.undeclared);
}

std::string scope_of(const run::Matrix& matrix) {
  std::vector<std::string> shown;
  std::vector<std::string> lacking;
  for (const std::string_view operation : run::headline_operations) {
    const auto shows = [&](const run::Pairing& pairing) { return pairing.result.status_of(operation) == "rdma"; };
    (std::ranges::all_of(matrix.pairings, shows) ? shown : lacking).emplace_back(operation_name(operation));
  }
  std::set<std::string> undeclared;
  for (const run::Pairing& pairing : matrix.pairings)
    undeclared.insert(pairing.result.undeclared.begin(), pairing.result.undeclared.end());
  std::string scope = fmt::format("Shown by RDMA in every pair: {}.", shown.empty() ? "none" : some_of(shown));
  if (!lacking.empty()) scope += fmt::format(" Not shown in some pair: {}.", some_of(lacking));
  return scope + capabilities_scope(undeclared);
}

std::string cause_of_incompleteness(const RunResult& run) {
  if (run.stopped) return "nothing failed, in a partial run";
  if ((run.watched || run.explored) && run.count(Verdict::skip) > 0)
    return "nothing failed, but no payload moved by RDMA";
  return fmt::format("nothing failed and {} passed, but these were mandatory and not shown: {}",
                     counted(run.count(Verdict::pass) + run.count(Verdict::warn), "case"), some_of(run.missing(), 4));
}

}  // namespace

std::string Conclusion::text() const {
  const char* joint = detail.empty() ? "" : one_phrase ? " " : ": ";
  return fmt::format("{}{}{}. {}", verdict, joint, detail, scope);
}

std::vector<std::string> data_loss_rules(const RunResult& run) { return broken_musts(run, true); }

Conclusion conclusion(const RunResult& run) {
  const std::string partial = run.stopped ? ", in a partial run" : "";
  const std::string scope = scope_of(run);
  switch (run.overall()) {
    case Overall::conformant:
      if (run.watched) return {"Nothing wrong", "in the traffic seen, which is no test of conformance", scope, true};
      if (run.explored)
        return {"Nothing wrong", "in the generated cases, which is no test of conformance", scope, true};
      return {"Conformant", run.options.is_narrowed() ? "in the selected cases only" : "", scope, true};
    case Overall::not_conformant: return {"Not conformant", cause_of_failure(run) + partial, scope};
    case Overall::error: return {"No verdict", "some cases could not run" + partial, scope};
    case Overall::incomplete: break;
  }
  return {"Incomplete", cause_of_incompleteness(run), scope};
}

Conclusion conclusion(const Report& report) {
  if (!report.is_matrix()) return conclusion(report.first());
  const auto& pairings = report.matrix.pairings;
  const auto overall = [](const run::Pairing& pairing) { return pairing.result.overall(); };
  const RunResult& worst = std::ranges::find(pairings, report.matrix.overall(), overall)->result;
  std::string detail =
      fmt::format("{} of {} pairs are conformant{}", std::ranges::count(pairings, Overall::conformant, overall),
                  pairings.size(), worst.options.is_narrowed() ? ", in the selected cases only" : "");
  if (worst.overall() == Overall::not_conformant) {
    const auto risky = std::ranges::count_if(pairings, [](auto& one) { return !data_loss_rules(one.result).empty(); });
    detail += risky == 0 ? "; no risk of data loss was seen" : "; data loss is a risk in " + counted(risky, "pair");
  }
  return {conclusion(worst).verdict, detail, scope_of(report.matrix)};
}

}  // namespace objwire::report
