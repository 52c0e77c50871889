#include "explore/chooser.hpp"

#include <fmt/core.h>

#include <utility>

namespace objwire::explore {

std::string Chooser::pick(std::string_view topic, const std::vector<std::string>& options) {
  const auto name_of = [&](const std::string& option) { return fmt::format("{} {}", topic, option); };
  std::vector<double> weights;
  for (const std::string& option : options) weights.push_back(1.0 / (1 + options_[name_of(option)].idle_cases));
  const std::string& chosen = options[std::discrete_distribution<std::size_t>(weights.begin(), weights.end())(random_)];
  picked_.insert(name_of(chosen));
  return chosen;
}

Chooser::Choices Chooser::end_case() {
  for (const std::string& option : picked_) ++options_[option].idle_cases;
  return std::exchange(picked_, {});
}

void Chooser::learn(const Choices& choices, const run::CaseResult& result) {
  for (const std::string& option : choices) {
    History& history = options_[option];
    for (const auto& [rule, state] : result.states) {
      if (judge::is_tested(state) && history.rules_met.insert(rule).second) history.idle_cases = 0;
    }
  }
}

}  // namespace objwire::explore
