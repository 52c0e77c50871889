#pragma once

namespace objwire::judge {

/// What a trace shows of a rule. Where there are several answers, the latest in this list counts.
enum class RuleState {
  no_occasion,  // The situation that the rule is about did not arise.
  no_evidence,  // The situation may have arisen, but a breach could not have been seen.
  held,
  inconclusive,  // Something happened that may have been a breach, out of the suite's sight. Reports say no-evidence.
  broken,
};

inline bool is_tested(RuleState state) { return state == RuleState::held || state == RuleState::broken; }

}  // namespace objwire::judge
