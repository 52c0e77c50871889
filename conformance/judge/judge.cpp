// Runs every rule's checker, and then drops each breach that another explains. The order of the checkers does not
// matter.
#include "judge/judge.hpp"

#include "judge/variants.hpp"
#include "rules/checker.hpp"

namespace objwire::judge {
namespace {

struct Breach {
  const Rule* rule;
  const Checker* checker;
  const View* request;  // One of these two is set.
  const CallView* call;
  Ruling ruling;

  bool has_subject_of(const Breach& other) const { return request == other.request && call == other.call; }
  trace::Stamp began() const { return request != nullptr ? request->x.sent : call->call.began; }
};

const std::vector<std::pair<const Rule*, const Checker*>>& checkers() {
  static const auto all = [] {
    std::vector<std::pair<const Rule*, const Checker*>> found;
    for (const auto& [id, checker] : all_checkers) found.emplace_back(find_rule(id), checker);
    return found;
  }();
  return all;
}

// An extension's rules bind only a server that has shown that it has extensions. Any other refuses them in its own way.
bool has_feature(const Model& model, const Rule& rule) {
  if (rule.role != "server" || rule.feature == "core") return true;
  return rule.feature == "hello" ? model.has_extensions : model.offers_tokens;
}

// Removes each breach for which some breach passes the test. All are tested against the list as it was.
void drop_explained(std::vector<Breach>& breaches, bool (*explains)(const Breach& cause, const Breach& breach)) {
  std::vector<Breach> kept;
  for (const Breach& breach : breaches) {
    if (std::ranges::none_of(breaches, [&](const Breach& cause) { return explains(cause, breach); }))
      kept.push_back(breach);
  }
  breaches = std::move(kept);
}

bool is_preferred(const Breach& cause, const Breach& breach) {
  return cause.has_subject_of(breach) && std::ranges::count(breach.checker->terms().yields_to, cause.checker) > 0;
}

bool is_servers_doing(const Breach& cause, const Breach& breach) {
  return breach.ruling.needs_sound_server && !cause.ruling.needs_sound_server && cause.rule->must &&
         cause.rule->role == "server";
}

// A fault of one of a call's requests explains the call's symptoms too. Lost data is never hidden behind a lesser rule.
bool causes_symptom(const Breach& cause, const Breach& breach) {
  if (!breach.ruling.is_symptom || !cause.rule->must) return false;
  if (breach.rule->risks_data() && !cause.rule->risks_data()) return false;
  if (cause.has_subject_of(breach)) return !cause.ruling.is_symptom;
  return breach.call != nullptr && std::ranges::count(breach.call->requests, cause.request) > 0;
}

}  // namespace

std::string_view name(RuleState state) {
  static constexpr std::string_view names[] = {"no-occasion", "no-evidence", "held", "no-evidence", "broken"};
  return names[static_cast<int>(state)];
}

Judgement judge(const trace::Trace& trace) {
  const Model model(trace);
  Judgement judgement{.lab_problem = model.storage.plain_problem};
  if (trace.judge_server) judgement.variants = variants_in(model.facts);

  std::vector<Breach> breaches;
  for (const auto& [rule, checker] : checkers()) {
    const bool binds_server = rule->role == "server";
    if (!(binds_server ? trace.judge_server : trace.judge_client)) continue;
    RuleState& state = judgement.states[rule];
    if (!has_feature(model, *rule)) continue;
    const CheckerTerms& terms = checker->terms();
    const RuleState best = model.has(terms.needs | terms.needs_to_hold) ? RuleState::held : RuleState::no_evidence;
    if (best == RuleState::no_evidence) state = best;
    if (!model.has(terms.needs)) continue;
    for (Rulings::Entry& entry : checker->run(model, binds_server).entries) {
      if (entry.ruling.state == RuleState::broken) {
        breaches.push_back({rule, checker, entry.request, entry.call, std::move(entry.ruling)});
      } else {
        state = std::max(state, entry.ruling.state == RuleState::held ? best : entry.ruling.state);
      }
    }
  }

  for (const auto explains : {is_preferred, is_servers_doing, causes_symptom}) drop_explained(breaches, explains);
  std::ranges::stable_sort(breaches, {}, [](const Breach& breach) {
    const Ruling& ruling = breach.ruling;
    return std::tuple(ruling.also_without_token == true && breach.rule->must, breach.rule->rank(), ruling.is_symptom,
                      breach.began());
  });
  for (const Breach& breach : breaches) {
    if (std::exchange(judgement.states[breach.rule], RuleState::broken) == RuleState::broken) continue;
    const std::string title = breach.request != nullptr ? breach.request->title() : breach.call->title();
    judgement.findings.push_back({breach.rule, title + ": " + breach.ruling.seen, breach.began(), breach.ruling.events,
                                  breach.ruling.also_without_token == true,
                                  breach.ruling.also_without_token.has_value(), breach.checker->terms().crash_or_hang,
                                  breach.checker->terms().is_refused_by_s3});
  }
  return judgement;
}

std::optional<std::string> checker_file(const Rule& rule) {
  for (const auto& [own, checker] : checkers()) {
    if (own == &rule) return checker->file();
  }
  return std::nullopt;
}

std::vector<const Rule*> live_rules() {
  std::vector<const Rule*> found;
  for (const auto& [rule, checker] : checkers()) {
    if (includes(Evidence::access_log | Evidence::memory, checker->terms().needs)) found.push_back(rule);
  }
  return found;
}

}  // namespace objwire::judge
