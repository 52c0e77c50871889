#include "run/known_failures.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "run/plan.hpp"
#include "vector/text_file.hpp"

namespace objwire::run {
namespace {

// What a glob may call a case. In a matrix each name may have "CLIENT:SERVER:" before it.
std::vector<std::string> names_of(const Pairing& pairing, const CaseResult& result) {
  std::vector<std::string> names{result.id, result.vector->id};
  if (pairing.client.empty()) return names;
  for (const std::string* id : {&result.id, &result.vector->id})
    names.push_back(fmt::format("{}:{}:{}", pairing.client, pairing.server, *id));
  return names;
}

bool matches(const std::string& glob, const std::string& name) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; }

bool was_left_out(const std::string& glob, const Matrix& matrix, const std::vector<vector::Vector>& vectors) {
  const std::size_t colon = glob.rfind(':');
  return std::ranges::any_of(matrix.pairings, [&](const Pairing& pairing) {
    if (colon != std::string::npos && !matches(glob.substr(0, colon), pairing.client + ":" + pairing.server))
      return false;
    const Options& options = pairing.result.options;
    const bool narrowed = options.is_narrowed() || pairing.result.stopped;
    return std::ranges::any_of(vectors, [&](const vector::Vector& vector) {
      return vector.role == options.role && (narrowed || (vector.slow && !options.slow)) &&
             selects({glob.substr(colon + 1)}, vector);
    });
  });
}

// The first MUST that the case broke, if it broke none that `is_listed` refuses; otherwise null.
const judge::Rule* excusing_rule(const CaseResult& result, const std::function<bool(const std::string&)>& is_listed) {
  const judge::Rule* first = nullptr;
  for (const judge::Finding& finding : result.findings) {
    if (!finding.fails()) continue;
    if (!is_listed(finding.rule->id)) return nullptr;
    if (first == nullptr) first = finding.rule;
  }
  return first;
}

bool is_whole(const RunResult& run) { return !run.options.is_narrowed() && !run.stopped; }

// Each of the three functions below takes one kind of entry, and returns what is wrong with it.

std::optional<std::string> apply_rule(const vector::KnownFailure& entry, const judge::Rule& rule, Matrix& matrix) {
  const std::size_t colon = entry.glob.rfind(':');
  bool applies = false;
  bool broken = false;
  bool tested = false;
  for (auto& [client, server, run] : matrix.pairings) {
    if (colon != std::string::npos && !matches(entry.glob.substr(0, colon), fmt::format("{}:{}", client, server)))
      continue;
    applies = true;
    run.known_rules.emplace(rule.id, entry.reason);
    for (const CaseResult& result : run.cases)
      broken = broken || std::ranges::count(result.findings, &rule, &judge::Finding::rule) > 0;
    const std::pair held{&rule, judge::RuleState::held};
    tested = tested || (is_whole(run) && std::ranges::count(run.rule_states(), held) > 0);
  }
  if (!applies) return fmt::format("\"{}\" matches no pair", entry.glob);
  if (!rule.must) return fmt::format("{} is a SHOULD, which fails no case: remove \"{}\"", rule.id, entry.glob);
  if (tested && !broken) return fmt::format("{} was not broken: remove \"{}\"", rule.id, entry.glob);
  return std::nullopt;
}

std::optional<std::string> check_incomplete(const Matrix& matrix) {
  const auto is_complete = [](const Pairing& one) { return is_whole(one.result) && one.result.missing().empty(); };
  if (!std::ranges::all_of(matrix.pairings, is_complete)) return std::nullopt;
  return fmt::format("every mandatory case ran: remove \"{}\"", vector::incomplete_entry);
}

std::optional<std::string> apply_glob(const vector::KnownFailure& entry, Matrix& matrix,
                                      const std::vector<vector::Vector>& vectors) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> all;
  std::vector<std::string> surprises;
  bool matched = false;
  for (Pairing& pairing : matrix.pairings) {
    for (CaseResult& result : pairing.result.cases) {
      const std::vector<std::string> names = names_of(pairing, result);
      all.insert(all.end(), names.begin(), names.end());
      if (std::ranges::none_of(names, [&](const std::string& one) { return matches(entry.glob, one); })) continue;
      matched = true;
      if (!result.known_failure) result.known_failure = entry.reason;
      if (result.is_surprise()) surprises.push_back(names[names.size() - 2]);
    }
  }
  if (const std::size_t count = surprises.size(); count > 0) {
    surprises.resize(std::min(count, most_named));
    return fmt::format("{}{} did not fail: remove or narrow \"{}\"", fmt::join(surprises, ", "),
                       count > most_named ? fmt::format(" and {} more", count - most_named) : "", entry.glob);
  }
  if (matched || was_left_out(entry.glob, matrix, vectors)) return std::nullopt;
  for (const vector::Vector& vector : vectors) {
    if (vector.role == matrix.pairings.front().result.options.role) all.push_back(vector.id);
  }
  for (const judge::Rule& rule : judge::rules()) all.push_back(rule.id);
  return fmt::format("\"{}\" matches no case or rule{}", entry.glob, vector::suggestion(entry.glob, all));
}

void excuse_by_rules(RunResult& run) {
  for (CaseResult& result : run.cases) {
    if (result.verdict != Verdict::fail || result.known_failure) continue;
    const auto* rule = excusing_rule(result, [&](const std::string& id) { return run.known_rules.contains(id); });
    if (rule != nullptr) result.known_failure = run.known_rules.at(rule->id);
  }
}

}  // namespace

bool is_expected_to_fail(const CaseResult& result, const std::vector<std::string>& listed) {
  const auto names_case = [&](const std::string& glob) {
    return matches(glob, result.id) || matches(glob, result.vector->id);
  };
  const auto is_listed = [&](const std::string& id) { return std::ranges::count(listed, id) > 0; };
  return std::ranges::any_of(listed, names_case) || excusing_rule(result, is_listed) != nullptr;
}

std::vector<std::string> apply_known_failures(const std::vector<vector::KnownFailure>& known, Matrix& matrix,
                                              const std::vector<vector::Vector>& vectors) {
  std::vector<std::string> problems;
  for (const vector::KnownFailure& entry : known) {
    std::optional<std::string> problem;
    if (const judge::Rule* rule = judge::find_rule(entry.glob.substr(entry.glob.rfind(':') + 1))) {
      problem = apply_rule(entry, *rule, matrix);
    } else if (entry.glob == vector::incomplete_entry) {
      problem = check_incomplete(matrix);
    } else {
      problem = apply_glob(entry, matrix, vectors);
    }
    if (problem) problems.push_back(fmt::format("{}: {}", entry.place, *problem));
  }
  for (Pairing& pairing : matrix.pairings) excuse_by_rules(pairing.result);
  return problems;
}

}  // namespace objwire::run
