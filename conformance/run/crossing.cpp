#include "run/crossing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "steps/vector_file.hpp"

namespace objwire::run {
namespace {

// Of many phases of one kind, the first, the second and the last stand for all.
std::set<std::size_t> telling_phases(const std::vector<Phase>& phases, std::size_t from,
                                     std::set<Phase::Kind>& crossed) {
  std::map<Phase::Kind, std::vector<std::size_t>> by_kind;
  for (std::size_t index = from; index < phases.size(); ++index) by_kind[phases[index].kind].push_back(index);
  std::set<std::size_t> chosen;
  for (const auto& [kind, indexes] : by_kind) {
    if (!crossed.insert(kind).second) continue;
    chosen.insert(indexes.front());
    if (from == 0) chosen.insert({indexes[std::min<std::size_t>(1, indexes.size() - 1)], indexes.back()});
  }
  return chosen;
}

}  // namespace

std::vector<Case> Crossing::follow(const Case& which, const CaseResult& result) {
  // A peer that fails without a fault would only fail in the same way with each.
  if (which.vector->cross.empty() || (result.verdict != Verdict::pass && result.verdict != Verdict::warn)) return {};
  if (which.written == nullptr) origins_.emplace(which.id, Origin{vector::Draft(*which.vector), which.id});
  const auto found = origins_.find(which.id);
  if (found == origins_.end()) return {};
  const Origin& origin = found->second;

  const std::vector<Phase>& phases = result.phases;
  const auto has_token = [](const Phase& phase) { return phase.kind.has_token; };
  const std::size_t first_token = std::ranges::find_if(phases, has_token) - phases.begin();
  std::vector<Case> cases;
  for (const std::size_t index : telling_phases(phases, origin.next_phase, crossed_[origin.root])) {
    const Aim aim{which.vector->cross, index, phases[index], profile_.capabilities.contains("deadline")};
    for (const Strike& kind : strikes_for(which.vector->role)) {
      const bool sent_token = first_token < index || (first_token == index && !kind.has(Strike::stops_token));
      if (auto next = strike(which, origin, kind, aim, sent_token)) cases.push_back(std::move(*next));
    }
  }
  return cases;
}

std::optional<Case> Crossing::strike(const Case& parent, const Origin& origin, const Strike& kind, const Aim& aim,
                                     bool sent_token) {
  if (kind.has(Strike::needs_token) && !aim.phase.kind.has_token) return std::nullopt;
  if (kind.has(Strike::uses_nic) && origin.has_nic_fault) return std::nullopt;
  vector::Draft draft = origin.draft;
  if (!kind.apply(draft, aim)) return std::nullopt;
  const std::string id = fmt::format("{}/{}-{}", parent.id, aim.index + 1, kind.name);
  const vector::Vector& before = *parent.vector;
  const bool is_client = before.role == vector::Role::client;
  if (is_client && !kind.has(Strike::pauses))
    origins_.emplace(id, Origin{draft, origin.root, aim.index + 1, origin.has_nic_fault || kind.has(Strike::uses_nic)});

  // After the call, a late duplicate arrives under each token that it has sent.
  if (is_client && sent_token) {
    const wire::Operation operation = aim.phase.kind.operation;
    const bool is_get = operation == wire::Operation::get_object || operation == wire::Operation::head_object;
    draft.add("probe", fmt::format(R"({{"of": "{}", "write": {}}})", aim.label, is_get));
  }
  vector::Vector& crossed =
      vectors_.emplace_back(vector::parse(id, draft.text(before.id, before.rules, before.note)).front());
  crossed.built_in = before.built_in;
  crossed.cross = before.cross;
  return plan_crossed(parent, crossed, id, lab_, profile_);
}

}  // namespace objwire::run
