// The random choices that a generated case is made of.
#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "run/result.hpp"

namespace objwire::explore {

/// Prefers the options that have been tried least. An option's count starts again whenever a case that has it tests a
/// rule which that option had not tested before.
class Chooser {
 public:
  /// The options that went into one case.
  using Choices = std::set<std::string>;

  explicit Chooser(std::uint64_t seed) : random_(seed) {}

  /// True in `percent` of all calls.
  bool chance(unsigned percent) { return below(100) < percent; }
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  /// One of the options. The topic tells equal options of different questions apart.
  std::string pick(std::string_view topic, const std::vector<std::string>& options);

  /// Returns what has been picked since the last call.
  Choices end_case();
  void learn(const Choices& choices, const run::CaseResult& result);

 private:
  struct History {
    unsigned idle_cases = 0;  // Since the option last met a new rule.
    std::set<const judge::Rule*> rules_met;
  };

  std::mt19937_64 random_;
  std::map<std::string, History> options_;
  Choices picked_;
};

}  // namespace objwire::explore
