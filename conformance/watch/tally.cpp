#include "watch/tally.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/live.hpp"
#include "model/facts.hpp"
#include "run/operations.hpp"
#include "wire/text.hpp"

namespace objwire::watch {
namespace {

using run::Verdict;

const vector::Vector& vector_for(const judge::Rule* rule) {
  static const std::map<const judge::Rule*, vector::Vector> all = [] {
    std::map<const judge::Rule*, vector::Vector> made;
    made[nullptr] = {"watch.transfer", vector::Role::pair, "RDMA moved a payload."};
    for (const judge::Rule* live : judge::live_rules())
      made[live] = {"watch." + live->id, vector::Role::pair, live->text, {live->id}};
    return made;
  }();
  return all.at(rule);
}

}  // namespace

void Tally::note_feature(const std::string& feature) {
  const std::lock_guard lock(mutex_);
  features_.insert(feature);
}

void Tally::remark(const std::string& topic, const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (remarks_.emplace(topic, text).second) listener_(text);
}

void Tally::judge(ObservedExchange& observed, const trace::Trace& trace, std::size_t subject) {
  const judge::Judgement live = judge::judge_live(trace, subject);
  const std::lock_guard lock(mutex_);
  for (const auto& [rule, state] : live.states) {
    // A request that offers no memory has no accesses to miss.
    if (state == judge::RuleState::no_evidence && !observed.exchange.window) continue;
    states_[rule] = std::max(states_[rule], std::min(state, judge::RuleState::held));
  }
  variants_.insert(live.variants.begin(), live.variants.end());
  for (const judge::Finding& finding : live.findings) {
    const judge::Rule& rule = *finding.rule;
    if (!observed.broken.insert(&rule).second) continue;
    Breach& breach = breaches_[&rule];
    if (++breach.count > 1) continue;
    trace::Trace shown = trace;
    shown.judge_server = true;
    breach.first = finding;
    breach.timeline = run::timeline(shown, {finding});
    listener_(fmt::format("{} [{}] {}: {}", rule.must ? "FAIL" : "WARN", rule.id, rule.role, finding.seen));
  }
}

void Tally::retire(const ObservedExchange& observed) {
  const judge::View view(observed.exchange);
  if (!view.has_token() || !view.s3.is_transfer()) return;
  const bool sound = std::ranges::none_of(observed.broken, &judge::Rule::must);
  const auto failed = std::ranges::find_if(observed.accesses, [](auto& one) { return one.status.value_or(0) != 0; });
  if (failed != observed.accesses.end() && sound) {
    remark("failed", fmt::format("A transfer failed, and watch cannot see whether the client had given up on it. {}: "
                                 "{} failed ({}), and the request got {}.",
                                 view.title(), judge::describe(*failed, *view.x.window),
                                 wire::printable(failed->refusal), view.answer()));
  }
  const std::lock_guard lock(mutex_);
  ++with_token_;
  by_rdma_ += view.by_rdma() ? 1 : 0;
  unanswered_ += view.x.response ? 0 : 1;
  obscured_ += observed.obscured ? 1 : 0;
  off_fabric_ += view.x.window && !observed.obscured && !observed.on_fabric ? 1 : 0;
  if (const auto& token = view.token.token)
    forms_.insert(!view.token.is_ow1() ? vector::Form::text : token->dc ? vector::Form::ow1 : vector::Form::rc);
  std::vector<judge::Finding> findings;
  for (const judge::Rule* rule : observed.broken) findings.push_back({rule, "", view.x.sent});
  for (const auto& [operation, status] :
       run::operations_in({.judge_server = true, .judge_client = true, .served = {observed.exchange}}, findings))
    operations_[operation] = run::combined_status(operations_[operation], status);
}

std::vector<std::string> Tally::notes(const run::Options& options) const {
  std::vector<std::string> found{
      fmt::format("Requests seen: {}. Transfers with a token: {}. Of those, moved by RDMA: {}.", requests_.load(),
                  with_token_, by_rdma_)};
  const auto note = [&](std::uint64_t count, std::string_view what) {
    if (count > 0) found.push_back(fmt::format("{} of {} transfers {}", count, with_token_, what));
  };
  note(unanswered_, "had no response when the connection ended. Neither side is blamed for that.");
  note(obscured_,
       "did not have their accesses judged: another request had the same memory at the same time, or there were too "
       "many to hold.");
  note(off_fabric_, options.fabric == run::FabricKind::emulated
                        ? "named memory that is not on this emulated fabric, so only their HTTP was judged."
                        : "had only their HTTP judged. To judge accesses too, run the client, the server and watch "
                          "under one \"objwire exec\".");
  for (const auto& entry : remarks_) found.push_back(entry.second);
  return found;
}

run::RunResult Tally::result(const run::Options& options) {
  const std::lock_guard lock(mutex_);
  run::RunResult result{.options = options, .features = features_, .notes = notes(options), .watched = true};
  for (const vector::Form form : forms_) result.forms.emplace_back(name(form));
  const bool moved = by_rdma_ > 0;
  result.cases.push_back({.id = vector_for(nullptr).id,
                          .vector = &vector_for(nullptr),
                          .mandatory = true,
                          .verdict = moved ? Verdict::pass : Verdict::skip,
                          .message = moved ? "" : "no payload moved by RDMA",
                          .states = states_,
                          .variants = variants_,
                          .operations = operations_});
  for (const judge::Rule* rule : judge::live_rules()) {
    const auto found = breaches_.find(rule);
    if (found == breaches_.end() && states_[rule] != judge::RuleState::held) continue;
    run::CaseResult& one = result.cases.emplace_back(vector_for(rule).id, &vector_for(rule));
    if (found == breaches_.end()) continue;
    const auto& [first, timeline, count] = found->second;
    one.verdict = rule->must ? Verdict::fail : Verdict::warn;
    one.message = first.seen + (count > 1 ? fmt::format(" (the first of {} such requests)", count) : "");
    one.findings = {first};
    one.states[rule] = judge::RuleState::broken;
    one.timeline = timeline;
  }
  return result;
}

}  // namespace objwire::watch
