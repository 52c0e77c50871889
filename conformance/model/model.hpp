// All that follows from a trace, worked out once for the rules. Nothing here decides that a rule is broken.
#pragma once

#include <map>

#include "model/admission.hpp"
#include "model/calls.hpp"
#include "model/deliveries.hpp"
#include "model/evidence.hpp"
#include "model/history.hpp"
#include "model/lifetime.hpp"
#include "model/readings.hpp"
#include "model/sessions.hpp"
#include "model/storage.hpp"

namespace objwire::judge {

class Model {
 public:
  explicit Model(const trace::Trace& recorded);

  const trace::Trace& trace;
  const Facts facts;
  const History history;
  const Sessions served;
  const Sessions asked;
  const Evidence evidence;
  /// Whether the server has answered a control request as one that has extensions, and has offered ow1 tokens.
  const bool has_extensions;
  const bool offers_tokens;

  // Each of these is worked out from those above it.
  Storage storage;
  std::map<const View*, Delivery> deliveries;
  std::map<const View*, Admission> admissions;  // Each transfer with an ow1 token has an entry.
  std::map<const View*, ReadingAudit> readings;
  std::map<const CallView*, Payload> payloads;
  std::vector<LateAccess> late_accesses;

  bool has(Evidence needed) const { return includes(evidence, needed); }
  bool declares(const char* capability) const { return trace.declared.contains(capability); }
};

/// Null if the map has nothing for this request or call.
template <class Subject, class Value>
const Value* lookup(const std::map<const Subject*, Value>& map, const Subject& subject) {
  const auto found = map.find(&subject);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace objwire::judge
