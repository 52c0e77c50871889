#include "run/result.hpp"

#include <algorithm>

#include "bindings/dialects.hpp"
#include "run/operations.hpp"

namespace objwire::run {

namespace {

// Whether a server passed by declining, where only a transfer could have shown the vector's rules: the vector takes
// one, or the server made none in the whole run.
bool passed_idly(const RunResult& run, const CaseResult& result) {
  const auto takes_transfer = [](const auto& entry) {
    return std::ranges::count(entry.second, "any") + std::ranges::count(entry.second, "rdma") > 0;
  };
  const auto moved_here = [](const auto& entry) { return entry.second == "rdma"; };
  const auto ever_moved = [&](const auto& entry) { return run.status_of(entry.first) == "rdma"; };
  return result.vector->role == vector::Role::server && !result.operations.empty() &&
         std::ranges::none_of(result.operations, moved_here) &&
         (std::ranges::any_of(result.vector->expect, takes_transfer) ||
          std::ranges::none_of(result.operations, ever_moved));
}

}  // namespace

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

std::vector<std::string> RunResult::untested_musts() const {
  std::set<std::string> tested;
  for (const CaseResult& result : cases) {
    for (const judge::Finding& finding : result.findings) tested.insert(finding.rule->id);
    if (result.verdict != Verdict::pass && result.verdict != Verdict::warn) continue;
    const bool idle = passed_idly(*this, result);
    for (const std::string& id : result.vector->rules) {
      if (!idle || id.starts_with("DEC-")) tested.insert(id);
    }
  }
  std::vector<std::string> untested;
  for (const judge::Rule& rule : judge::rules()) {
    const bool applies = (options.role == vector::Role::pair || rule.role == name(options.role)) &&
                         (rule.feature == "core" || features.contains(rule.feature));
    if (rule.must && applies && !tested.contains(rule.id)) untested.push_back(rule.id);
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
