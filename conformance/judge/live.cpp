#include "judge/live.hpp"

#include <algorithm>

#include "model/sessions.hpp"

namespace objwire::judge {
namespace {

// A refusal can come from a check that we cannot repeat: of the signature, or of numbers spent before we looked.
void doubt_refusal(trace::Exchange& exchange) {
  if (!exchange.response) return;
  const View view(exchange);
  if (view.s3.operation == Operation::control) {
    if (!wire::has_control_type(*exchange.response) || view.status() == 403) exchange.signing = Signing::wrong;
  } else if (exchange.signing == Signing::valid && !view.ok()) {
    if (typed_error_of(view).value_or(ErrorCode::spent) == ErrorCode::spent) exchange.signing = Signing::superseded;
  }
}

}  // namespace

Judgement judge_live(trace::Trace trace, std::size_t subject) {
  trace.judge_server = trace.judge_client = trace.is_live = true;
  trace.asked = trace.served;
  std::ranges::for_each(trace.served, doubt_refusal);
  Judgement judgement = judge(trace);
  // The other exchanges are judged in their own turn.
  std::erase_if(judgement.findings,
                [&](const Finding& finding) { return finding.at != trace.served.at(subject).sent; });
  return judgement;
}

}  // namespace objwire::judge
