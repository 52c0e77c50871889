#include "run/result.hpp"

#include <algorithm>

#include "bindings/dialects.hpp"
#include "run/operations.hpp"

namespace objwire::run {

std::string_view name(Verdict verdict) {
  static constexpr std::string_view names[] = {"pass", "fail", "warn", "skip", "error"};
  return names[static_cast<int>(verdict)];
}

std::string_view name(RunResult::Overall overall) {
  static constexpr std::string_view names[] = {"conformant", "not-conformant", "error", "incomplete"};
  return names[static_cast<int>(overall)];
}

std::vector<OpenLibrary> open_libraries_named(const std::set<std::string>& names) {
  // The server's library parses tokens, checks a window's bounds, finds the path and registers the server's memory.
  // The client's writes tokens, and makes the target and the registrations.
  std::vector<OpenLibrary> libraries{{"libcuobjserver", {"TOK-2", "TOK-3", "PLC-2", "PATH-1", "SEC-1"}},
                                     {"libcuobjclient", {"TOK-1", "REG-1", "REG-3"}}};
  std::erase_if(libraries, [&](const OpenLibrary& library) { return !names.contains(library.name); });
  return libraries;
}

std::size_t RunResult::count(Verdict verdict) const { return std::ranges::count(cases, verdict, &CaseResult::verdict); }

RunResult::Overall RunResult::overall() const {
  if (count(Verdict::fail) > 0) return Overall::not_conformant;
  if (count(Verdict::error) > 0) return Overall::error;
  return missing().empty() ? Overall::conformant : Overall::incomplete;
}

std::string RunResult::status_of(std::string_view operation) const {
  std::string status = "untested";
  for (const CaseResult& result : cases) {
    const auto found = result.operations.find(std::string(operation));
    if (found != result.operations.end()) status = combined_status(status, found->second);
  }
  return status;
}

std::set<std::string> RunResult::variants() const {
  std::set<std::string> all;
  for (const CaseResult& result : cases) all.insert(result.variants.begin(), result.variants.end());
  return all;
}

std::vector<std::pair<const judge::Rule*, judge::RuleState>> RunResult::rule_states() const {
  using judge::RuleState;
  std::map<const judge::Rule*, RuleState> seen;
  for (const CaseResult& result : cases) {
    for (const auto& [rule, state] : result.states) seen[rule] = std::max(seen[rule], state);
  }
  std::vector<std::pair<const judge::Rule*, RuleState>> states;
  for (const judge::Rule& rule : judge::rules()) {
    if (options.role != vector::Role::pair && rule.role != name(options.role)) continue;
    states.emplace_back(&rule, rule.unobservable.empty() ? seen[&rule] : RuleState::no_evidence);
  }
  return states;
}

std::vector<std::string> RunResult::untested_musts() const {
  std::vector<std::string> untested;
  for (const auto& [rule, state] : rule_states()) {
    const bool applies = rule->feature == "core" || features.contains(rule->feature);
    if (rule->must && applies && !judge::is_tested(state)) untested.push_back(rule->id);
  }
  return untested;
}

std::vector<std::string> RunResult::missing() const {
  std::vector<std::string> absent;
  for (const CaseResult& result : cases) {
    if (result.mandatory && result.verdict == Verdict::skip) absent.push_back(result.id);
  }
  for (const std::string_view operation : headline_operations) {
    const bool required = std::ranges::find(options.require, operation) != options.require.end();
    if (required && status_of(operation) != "rdma") absent.emplace_back(operation);
  }
  const auto binding = wire::select_binding(options.access.dialect, options.access.token_header);
  if (binding && !binding->is_core()) absent.push_back(binding->description.lacks);
  if (stopped) absent.emplace_back("the cases that the run did not reach");
  if (absent.empty() && count(Verdict::skip) == cases.size()) absent.emplace_back("any case at all");
  return absent;
}

}  // namespace objwire::run
