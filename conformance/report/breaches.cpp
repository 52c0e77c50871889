#include "report/breaches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "run/matrix.hpp"

namespace objwire::report {
namespace {

// The best example has no graver fault, uses Core's token in a mandatory vector, and takes the fewest steps. Among
// the cases of one vector, the shortest id has the smallest payload.
auto example_order(const Occurrence& occurrence) {
  const run::CaseResult& result = *occurrence.result;
  return std::tuple(!occurrence.finding->fails(), occurrence.known.has_value(), !occurrence.is_first(),
                    run::form_of(result), !result.mandatory, result.vector->step_count, result.id.size());
}

}  // namespace

bool Breach::fails() const { return example().finding->fails(); }

std::vector<std::string> Breach::case_ids() const {
  std::vector<std::string> ids;
  for (const Occurrence& occurrence : occurrences) ids.push_back(occurrence.result->id);
  return ids;
}

std::string Breach::plain_http_note() const {
  const auto count = std::ranges::count_if(occurrences, [](auto& one) { return one.finding->also_without_token; });
  if (count == 0) return "";
  if (count == std::ssize(occurrences)) return fmt::format("{}.", plain_http_label);
  return fmt::format("{}, in {} of these {} cases.", plain_http_label, count, occurrences.size());
}

std::vector<Breach> breaches(const run::RunResult& run) {
  std::map<std::pair<int, const judge::Rule*>, Breach> by_rule;
  for (const run::CaseResult& result : run.cases) {
    if (!result.blames()) continue;
    for (const judge::Finding& finding : result.findings) {
      const judge::Rule* rule = finding.rule;
      Occurrence occurrence{&result, &finding};
      const auto listed = run.known_rules.find(rule->id);
      if (finding.fails()) occurrence.known = listed == run.known_rules.end() ? result.known_failure : listed->second;
      by_rule.try_emplace({rule->rank(), rule}, rule).first->second.occurrences.push_back(occurrence);
    }
  }
  std::vector<Breach> sorted;
  for (auto& entry : by_rule) {
    std::ranges::stable_sort(entry.second.occurrences, {}, example_order);
    sorted.push_back(std::move(entry.second));
  }
  std::ranges::stable_partition(sorted, &Breach::fails);
  return sorted;
}

const judge::Finding* first_finding(const run::CaseResult& result) {
  return result.blames() && !result.findings.empty() ? &result.findings.front() : nullptr;
}

}  // namespace objwire::report
