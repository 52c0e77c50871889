// Runs drafts as cases, and shrinks one that breaks a rule.
#pragma once

#include <compare>

#include "run/suite.hpp"
#include "vector/draft.hpp"

namespace objwire::explore {

using vector::Draft;

/// Some drafts that were run side by side. It owns the vectors that their results point to.
class Trials {
 public:
  /// A single draft gets `id`, and several get a number after it. Throws BrokenVector if one is not valid.
  Trials(run::Session& session, const std::vector<Draft>& drafts, const std::string& id,
         const std::vector<std::string>& rules);
  Trials(const Trials&) = delete;

  const run::CaseResult& result(std::size_t index) const { return results_.at(index); }

 private:
  std::vector<vector::Vector> vectors_;
  std::vector<run::CaseResult> results_;
};

/// A MUST that the server also breaks over plain HTTP gives only a warning, so one rule can be broken in two ways.
struct Breach {
  const judge::Rule* rule = nullptr;
  bool fails = false;

  auto operator<=>(const Breach&) const = default;
};

bool shows(const run::CaseResult& result, const Breach& breach);

/// Cuts the draft down for as long as it still shows the breach, but for half a minute at most.
Draft shrink(run::Session& session, Draft draft, const Breach& breach);

}  // namespace objwire::explore
