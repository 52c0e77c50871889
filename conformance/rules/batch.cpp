// The rules of spec/batch.md: many reads in one request.
#include "model/client_reads.hpp"
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

// Whether the batch's buffer changed after its call, and the only explanation left is the server's.
bool changed_after_release(const Model& model, const trace::Call& call) {
  const auto is_released = [&](const Control* batch) {
    return batch->view.reading->fits || is_fenced(model, batch->view, call.ended);
  };
  return model.trace.judge_server && !model.has(access_log) &&
         std::ranges::all_of(requests_of(model, call), is_released);
}

Ruling must_leave_buffer_alone(const CallView& view, std::string_view remark) {
  const trace::Call& call = view.call;
  if (call.kind != trace::Call::Kind::read_batch || !call.result || !call.at_end || *call.at_end == call.refill)
    return no_occasion();
  return broken("the call reported {}, and then its refilled buffer changed: {}{}", view.report(),
                describe_difference(*call.at_end, call.refill), remark)
      .unless_server_at_fault();
}

}  // namespace

static Ruling check_bat_1(const Model& model, const View& request) {
  return batch_aspect(model, request, Aspect::no_access_if_refused);
}
const Checker BAT_1({.needs = whole_case}, check_bat_1);

static Ruling check_bat_2(const Model& model, const View& request) {
  return batch_aspect(model, request, Aspect::answer);
}
const Checker BAT_2({.needs = whole_case}, check_bat_2);

static Ruling check_bat_3(const Model& model, const View& request) {
  return batch_aspect(model, request, Aspect::object_readable);
}
const Checker BAT_3({.needs = whole_case}, check_bat_3);

static Ruling check_bat_4(const Model& model, const View& request) {
  return either(batch_aspect(model, request, Aspect::object_state), batch_aspect(model, request, Aspect::read_status));
}
const Checker BAT_4({.needs = whole_case}, check_bat_4);

static Ruling check_bat_5(const Model& model, const View& request) {
  return batch_aspect(model, request, Aspect::read_bytes);
}
const Checker BAT_5({.needs = whole_case}, check_bat_5);

static Ruling check_bat_6(const Model& model, const View& request) {
  return batch_aspect(model, request, Aspect::operation_bounds);
}
const Checker BAT_6({.needs = whole_case, .needs_to_hold = access_log}, check_bat_6);

static void check_bat_7(const Model& model, Rulings& out) {
  for (const View* request : model.served.offers)
    out.add(*request, batch_aspect(model, *request, Aspect::done_after_writes));
  for (const CallView& call : model.facts.calls) {
    if (changed_after_release(model, call.call)) out.add(call, must_leave_buffer_alone(call, side_unknown));
  }
}
const Checker BAT_7({.needs = whole_case, .needs_to_hold = access_log}, check_bat_7);

static Ruling check_bat_8(const Model& model, const CallView& call) {
  if (call.call.kind != trace::Call::Kind::read_batch) return no_occasion();
  const DeliveredReads reads = delivered_reads(model, call);
  if (!reads.wrong || reads.mixed) return held_if(reads.compared);
  const bool is_blind = model.trace.judge_server && !model.has(access_log);
  return broken("{}{}", *reads.wrong, is_blind ? side_unknown : "").shown_at(call.call.ended).unless_server_at_fault();
}
const Checker BAT_8({.needs = calls | stored_object}, check_bat_8);

static void check_bat_9(const Model& model, Rulings& out) {
  for (const trace::Probe& probe : model.trace.probes) {
    const View& request = model.facts.asked.at(probe.exchange);
    const CallView* owner = returned_owner(model, probe);
    if (owner == nullptr || request.reading->is_queue || request.reading->fits) continue;
    out.add(*owner, must_be_closed({.call = owner,
                                    .request = &request,
                                    .at = probe.at,
                                    .write = probe.write,
                                    .landed = probe.succeeded,
                                    .harm = probe.harm}));
  }
  for (const CallView& call : model.facts.calls) {
    if (!changed_after_release(model, call.call)) out.add(call, must_leave_buffer_alone(call, ""));
  }
}
const Checker BAT_9({.needs = calls, .needs_to_hold = nic_faults}, check_bat_9);

static Ruling check_bat_10(const Model& model, const CallView& call) {
  if (call.call.kind != trace::Call::Kind::read_batch || !call.call.result) return no_occasion();
  const DeliveredReads reads = delivered_reads(model, call);
  if (reads.mixed) return broken("{}", *reads.wrong).shown_at(call.call.ended).unless_server_at_fault();
  const auto was_replaced = [&](const trace::ObjectName& name) {
    return model.history.contended(name.key, call.call.began, call.call.ended);
  };
  return held_if(std::ranges::any_of(call.call.objects, was_replaced));
}
const Checker BAT_10({.needs = calls | stored_object}, check_bat_10);

}  // namespace objwire::judge
