// The one judge: a pure function from a trace to what it shows of each rule.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "judge/rules.hpp"
#include "rules/rule_state.hpp"
#include "trace/trace.hpp"

namespace objwire::judge {

struct Finding {
  const Rule* rule = nullptr;  // Its role is the side at fault.
  std::string seen;
  trace::Stamp at = 0;  // When the request or call at fault began.
  /// The stamps of the deciding events. If there are none, the exchange or call at `at` decides. `never` names the
  /// damage that was found in or beside its memory when the case had ended.
  std::vector<trace::Stamp> events;
  bool also_without_token = false;      // The server has this fault over plain HTTP too.
  bool wants_plain_comparison = false;  // The trace's `plain_faults` could change `also_without_token`.
  bool is_crash_or_hang = false;
  bool is_refused_by_s3 = false;

  /// Whether it makes the peer not conformant.
  bool fails() const { return rule->must && !also_without_token; }
};

struct Judgement {
  std::vector<Finding> findings;            // The first finding for each rule, the most serious first.
  std::map<const Rule*, RuleState> states;  // Of each rule that binds a side under test.
  std::set<std::string> variants;           // The permitted choices that the server was seen to make.
  std::optional<std::string> lab_problem;   // Plain S3 misbehaved, so the case says nothing about RDMA.
};

/// "held", "broken", "no-occasion" or "no-evidence".
std::string_view name(RuleState state);

Judgement judge(const trace::Trace& trace);

/// The file that holds the rule's checker. Nothing for a rule that cannot be observed.
std::optional<std::string> checker_file(const Rule& rule);
/// The rules that live traffic can show to be broken.
std::vector<const Rule*> live_rules();

}  // namespace objwire::judge
