// The rules of spec/fallback.md: a client's way from RDMA to HTTP.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

bool needed_http(const CallView& call) {
  return std::ranges::any_of(relied_on(call), [](const View* request) { return is_in_band(*request); });
}

}  // namespace

static void check_fall_1(const Model& model, Rulings& out) {
  for (const CallView& call : model.facts.calls) {
    bool token_request_was_right = false;
    for (const View* request : call.requests) {
      // The start and the end of an upload never have a token, so they are no fallback. OPS-4 covers them.
      if (!request->s3.is_transfer()) continue;
      const auto missing = omission(call, *request);
      if (request->has_token()) {
        token_request_was_right = token_request_was_right || !missing;
      } else if (token_request_was_right && missing) {
        out.add(*request, broken("the fallback request lacks {} that the caller gave", *missing).as_symptom());
      } else {
        out.add(*request, held_if(token_request_was_right));
      }
    }
  }
}
const Checker FALL_1({.needs = calls}, check_fall_1);

static Ruling check_fall_2(const Model& model, const CallView& call) {
  if (!model.declares("fallback") || call.call.forbid_fallback || call.call.link_down || !is_feasible(model, call))
    return no_occasion();
  const auto is_decline = [&](const View* request) {
    return was_declined(*request) && !went_well(model, call, *request);
  };
  const auto is_harmless = [&](const View* request) {
    // With status 304, a decline is also the S3 answer.
    return (was_declined(*request) && request->status() != 304) || went_well(model, call, *request);
  };
  if (!std::ranges::all_of(call.requests, is_harmless)) return no_occasion();
  if (call.call.registration_refused) return must_complete(call, "the buffer could not be registered, and");
  const auto decline = std::ranges::find_if(call.requests, is_decline);
  if (decline == call.requests.end()) return no_occasion();
  return must_complete(call, fmt::format("the server answered with {}, and", (*decline)->answer()))
      .shown_at((*decline)->x.answered);
}
const Checker FALL_2({.needs = calls | stored_object, .needs_to_hold = nic_faults, .yields_to = {&CON_6}},
                     check_fall_2);

static void check_fall_3(const Model& model, Rulings& out) {
  for (const CallView& call : model.facts.calls) {
    if (!call.call.forbid_fallback || !call.call.result) continue;
    for (const View* request : call.transfers) {
      if (request->s3.is_put() && !request->x.request.body.empty())
        out.add(*request, broken("fallback is forbidden, and the payload came in the body"));
    }
    const bool met_decline =
        std::ranges::any_of(call.transfers, [](const View* request) { return was_declined(*request); });
    const bool fell_back = call.call.completed() && needed_http(call);
    out.add(call, fell_back ? broken("fallback is forbidden, and it completed over HTTP") : held_if(met_decline));
  }
}
const Checker FALL_3({.needs = calls}, check_fall_3);

static Ruling check_fall_4(const Model&, const CallView& call) {
  if (!call.call.completed() || (!call.is_get() && !call.is_put())) return no_occasion();
  const trace::Call::Result& result = *call.call.result;
  const bool only_rdma = std::ranges::any_of(call.transfers, &View::is_consistent_success) &&
                         std::ranges::none_of(call.transfers, [](const View* request) { return is_in_band(*request); });
  const bool had_payload = call.call.capacity > 0 && result.bytes != 0U;
  if ((result.path == "rdma" && needed_http(call)) || (result.path == "http" && only_rdma && had_payload))
    return broken("it reported the path {}, and the payload went by the other", result.path).shown_at(call.call.ended);
  return held_if(result.path == "rdma" || result.path == "http");
}
const Checker FALL_4({.needs = calls}, check_fall_4);

static Ruling check_fall_5(const Model& model, const CallView& call) {
  if (!model.declares("fallback") || !call.call.result || (!call.is_get() && !call.is_put())) return no_occasion();
  if (model.declares("path") && model.declares("forbid_fallback")) return held();
  return broken("the client falls back, and its adapter does not declare both path and forbid_fallback");
}
const Checker FALL_5({.needs = calls}, check_fall_5);

static Ruling check_fall_6(const Model& model, const View& request) {
  const CallView* call = model.facts.call_of(request);
  if (request.s3.operation != Operation::put_object || call == nullptr || call->call.forbid_fallback)
    return no_occasion();
  // A command is a new process, and knows nothing of earlier calls.
  const trace::Stamp since = call->call.hidden_buffer ? call->call.began : 0;
  const auto is_known = [&](const View& earlier) {
    return since <= earlier.x.sent && earlier.x.answered < request.x.sent;
  };
  const auto welcomed = [&](const Control& control) { return control.welcome() != nullptr && is_known(control.view); };
  const auto replied = [&](const View& earlier) { return earlier.has_reply() && is_known(earlier); };
  const bool is_proven =
      std::ranges::any_of(model.asked.controls, welcomed) || std::ranges::any_of(model.facts.asked, replied);
  if (is_proven || !request.has_token()) return held();
  return broken("it has a token, though nothing had shown that this endpoint knows tokens");
}
const Checker FALL_6({.needs = calls}, check_fall_6);

}  // namespace objwire::judge
