#include "model/model.hpp"

#include <algorithm>

namespace objwire::judge {
namespace {

bool is_control_answer(const Control& control) {
  return control.view.x.response && wire::has_control_type(*control.view.x.response);
}

bool welcomes_tokens(const Control& control) {
  return control.welcome() != nullptr && wire::offers_feature(*control.welcome(), "token");
}

}  // namespace

Model::Model(const trace::Trace& recorded)
    : trace(recorded),
      facts(trace),
      history(facts),
      served(facts.served),
      asked(facts.asked),
      evidence(evidence_in(trace)),
      has_extensions(std::ranges::any_of(served.controls, is_control_answer)),
      offers_tokens(std::ranges::any_of(served.controls, welcomes_tokens)) {
  if (trace.judge_server && has(Evidence::stored_object)) {
    storage = audit_storage(*this);
    deliveries = find_deliveries(*this);
  }
  if (trace.judge_server && offers_tokens) {
    admissions = replay_admissions(*this);
    if (has(Evidence::whole_case)) readings = audit_readings(*this);
  }
  if (has(Evidence::calls)) {
    payloads = compare_payloads(*this);
    late_accesses = find_late_accesses(*this);
  }
}

}  // namespace objwire::judge
