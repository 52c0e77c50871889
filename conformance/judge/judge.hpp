// The one judge: a pure function from a trace to the rules that it shows broken.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "judge/rules.hpp"
#include "trace/trace.hpp"

namespace objwire::judge {

struct Finding {
  const Rule* rule = nullptr;  // Its role is the side at fault.
  std::string seen;
  trace::Stamp at = 0;  // When the request or call at fault began.
  /// The stamps of the deciding events. If there are none, the exchange or call at `at` decides. `never` names the
  /// damage that was found in or beside its memory when the case had ended.
  std::vector<trace::Stamp> events;
  bool also_without_token = false;  // The server has this fault over plain HTTP too.
};

struct Judgement {
  std::vector<Finding> findings;           // The first for each rule, gravest first.
  std::set<std::string> variants;          // The permitted choices that the server was seen to make.
  std::optional<std::string> lab_problem;  // Plain S3 misbehaved, so the case says nothing about RDMA.
};

Judgement judge(const trace::Trace& trace);

}  // namespace objwire::judge
