// The rules of spec/placement.md: which bytes go where.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

bool has_one_segment(const View& request) { return request.x.window && request.x.window->segments.size() <= 1; }

}  // namespace

static Ruling check_plc_1(const Model& model, const View& request) {
  if (!request.is_rdma_get() || !has_one_segment(request)) return no_occasion();
  return must_deliver(model, request).as_symptom();
}
const Checker PLC_1({.needs = stored_object, .yields_to = {&ERR_2, &CON_1, &CON_3, &AUTH_2}}, check_plc_1);

static Ruling check_plc_2(const Model&, const View& request) {
  return has_one_segment(request) ? must_stay_in_window(request) : no_occasion();
}
const Checker PLC_2({.needs = http, .needs_to_hold = access_log, .yields_to = {&AUTH_2}}, check_plc_2);

static Ruling check_plc_3(const Model& model, const View& request) {
  if (!request.is_rdma_get() || !request.x.window) return no_occasion();
  const trace::Window& window = *request.x.window;
  const auto length = payload_length(model, request);
  if (!length || *length >= window.size()) return no_occasion();
  for (const Access* access : request.accesses) {
    const auto offset = window.offset_of(access->remote);
    if (!access->write || !offset || *offset + access->remote.length <= *length) continue;
    return broken("the server posted {}; the payload has {} bytes", describe(*access, window), *length)
        .shown_by(access);
  }
  if (!window.before || !window.at_answer) return model.has(access_log) ? held() : no_evidence();
  const Content seen = window.at_answer->slice(*length);
  const Content untouched = window.before->slice(*length);
  if (seen == untouched) return held();
  return broken("the window changed past the payload: {}",
                describe_difference(seen, untouched, static_cast<std::int64_t>(*length)));
}
const Checker PLC_3({.needs = memory}, check_plc_3);

static Ruling check_plc_4(const Model&, const View& request) {
  if (!request.x.window || request.prohibition() != Prohibition::none) return no_occasion();
  const trace::Window& window = *request.x.window;
  for (const Access* access : request.accesses) {
    if (window.offset_of(access->remote) && access->write != request.s3.is_get())
      return broken("the server posted {}", describe(*access, window)).shown_by(access);
  }
  if (request.s3.is_put() && window.before && window.at_answer && *window.before != *window.at_answer)
    return broken("the source changed: {}", describe_difference(*window.at_answer, *window.before));
  return held_if(!request.accesses.empty() || request.by_rdma());
}
const Checker PLC_4({.needs = http, .needs_to_hold = access_log}, check_plc_4);

static Ruling check_plc_5(const Model& model, const View& request) {
  if (!request.s3.is_put() || !request.ok() || request.outcome == Outcome::declined) return no_occasion();
  const Ruling ruling = must_leave_right_object(model, request).as_symptom();
  return ruling.state == RuleState::broken || request.by_rdma() ? ruling : no_occasion();
}
const Checker PLC_5({.needs = stored_object, .yields_to = {&ERR_2, &ERR_4, &CON_1, &CON_3, &OWT_2}}, check_plc_5);

static Ruling check_plc_6(const Model& model, const View& request) {
  if (!request.has_token() || !request.s3.is_get() || !request.x.window || !request.x.response) return no_occasion();
  const auto length = request.by_rdma() ? payload_length(model, request) : std::nullopt;
  if (length > request.window_size()) {
    return broken("{} bytes do not fit the window of {}, yet the server answered with {}", *length,
                  request.window_size(), request.answer())
        .shown_at(request.x.answered);
  }
  return held_if(request.twin != nullptr && request.twin->ok() &&
                 request.twin->x.response->body.size() > request.window_size());
}
const Checker PLC_6({.needs = http, .needs_to_hold = stored_object}, check_plc_6);

static Ruling check_plc_7(const Model& model, const CallView& call) {
  const Payload* payload = lookup(model.payloads, call);
  if (payload == nullptr) return no_occasion();
  if (!payload->wrong) return held();
  const bool is_blind = model.trace.judge_server && !model.has(access_log);
  return broken("the call reported success{}, but {}{}", call.requests.empty() ? " without sending a request" : "",
                *payload->wrong, is_blind ? side_unknown : "")
      .shown_at(call.call.ended)
      .as_symptom()
      .unless_server_at_fault();
}
const Checker PLC_7({.needs = calls | stored_object, .yields_to = {&SIZE_3}}, check_plc_7);

static Ruling check_plc_8(const Model&, const CallView& call) {
  const trace::Call& record = call.call;
  if (!record.result || (!call.is_get() && !call.is_put() && record.objects.empty())) return no_occasion();
  if (record.guard_damage)
    return broken("memory beside the buffer changed: {}", *record.guard_damage).unless_server_at_fault();
  if (call.is_put() && record.at_return != record.before)
    return broken("the source changed: {}", describe_difference(record.at_return, record.before))
        .unless_server_at_fault();
  return held();
}
const Checker PLC_8({.needs = calls, .needs_to_hold = caller_buffer}, check_plc_8);

static Ruling check_plc_9(const Model&, const CallView& call) {
  constexpr std::uint64_t compared = 32;
  Ruling ruling;
  if (!call.is_get() || !call.call.result || call.call.capacity < compared) return ruling;
  for (const View* request : call.transfers) {
    if (!request->x.response || request->ok() || request->x.response->body.size() < compared) continue;
    if (call.call.at_return.slice(0, compared) == request->x.response->body.slice(0, compared))
      return broken("the buffer starts with the body of {}", request->answer()).shown_at(request->x.answered);
    ruling = held();
  }
  return ruling;
}
const Checker PLC_9({.needs = calls}, check_plc_9);

}  // namespace objwire::judge
