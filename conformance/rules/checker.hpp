// What a rule's checker is. There is one for each rule, in the file that is named after the rule's page of spec/.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <source_location>

#include "checkers_generated.h"
#include "model/model.hpp"
#include "rules/rule_state.hpp"

namespace objwire::judge {

/// A checker's answer about one request or call.
struct Ruling {
  RuleState state = RuleState::no_occasion;
  std::string seen;                  // Of a breach. It follows the title: "GetObject of k: ...".
  std::vector<trace::Stamp> events;  // Those that decide it.
  bool is_symptom = false;
  bool needs_sound_server = false;
  std::optional<bool> also_without_token;  // Nothing for a breach that plain HTTP cannot have.

  Ruling shown_at(trace::Stamp event) &&;
  Ruling shown_by(const Access* access) &&;
  /// The breach is dropped if another MUST is broken by the same request or call, since that would explain it.
  Ruling as_symptom(bool condition = true) &&;
  /// The breach is dropped if the server has broken a MUST, which can make a correct client go wrong.
  Ruling unless_server_at_fault(bool condition = true) &&;
  /// The server has the same fault over plain HTTP, so it is no fault of its RDMA.
  Ruling also_plain(bool condition) &&;
};

inline Ruling no_occasion() { return {}; }
inline Ruling no_evidence() { return {RuleState::no_evidence}; }
inline Ruling inconclusive() { return {RuleState::inconclusive}; }
inline Ruling held() { return {RuleState::held}; }
inline Ruling held_if(bool occasion) { return occasion ? held() : no_occasion(); }
template <class... Values>
Ruling broken(fmt::format_string<Values...> text, Values&&... values) {
  return {RuleState::broken, fmt::format(text, std::forward<Values>(values)...)};
}

/// A checker's answers about all the requests and calls of a trace.
struct Rulings {
  struct Entry {
    const View* request = nullptr;  // One of these two is set.
    const CallView* call = nullptr;
    Ruling ruling;
  };
  void add(const View& request, Ruling ruling);
  void add(const CallView& call, Ruling ruling);

  std::vector<Entry> entries;
};

struct CheckerTerms {
  /// Without this the checker is not run.
  Evidence needs = Evidence::http;
  /// Without this, the checker can see only some breaches, and so cannot say that the rule held.
  Evidence needs_to_hold = Evidence::http;
  /// It stays silent about a request or call that breaks one of these rules, which explain the same symptom better.
  std::vector<const Checker*> yields_to;
  /// Its breach is that the peer crashed or hung, which is certain even if the rest of the trace has gaps.
  bool crash_or_hang = false;
  /// S3 rejects a request that breaks this SHOULD, so the breach explains a failed call in any case.
  bool is_refused_by_s3 = false;
};

/// The function is given each request, control request or call in turn, as the side that the rule binds saw it. A rule
/// that is about several of them together gets the whole model.
class Checker {
 public:
  using Place = std::source_location;
  Checker(CheckerTerms terms, Ruling (*check)(const Model&, const View&), Place place = Place::current());
  Checker(CheckerTerms terms, Ruling (*check)(const Model&, const Control&), Place place = Place::current());
  Checker(CheckerTerms terms, Ruling (*check)(const Model&, const CallView&), Place place = Place::current());
  Checker(CheckerTerms terms, void (*check)(const Model&, Rulings&), Place place = Place::current());

  Rulings run(const Model& model, bool binds_server) const;
  const CheckerTerms& terms() const { return terms_; }
  /// Such as "conformance/rules/tokens.cpp".
  std::string file() const;

 private:
  CheckerTerms terms_;
  std::function<void(const Model&, bool, Rulings&)> check_;
  Place place_;
};

}  // namespace objwire::judge
