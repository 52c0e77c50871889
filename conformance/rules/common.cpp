#include "rules/common.hpp"

#include "wire/text.hpp"

namespace objwire::judge {
namespace {

Ruling aspect_of(const ReadingAudit* audit, bool is_queue, Aspect aspect) {
  if (audit == nullptr || audit->is_queue != is_queue) return no_occasion();
  const auto found = audit->mismatches.find(aspect);
  if (found == audit->mismatches.end()) return held_if(audit->compared.contains(aspect));
  const ReadingAudit::Mismatch& mismatch = found->second;
  return broken("{}", mismatch.seen).shown_by(mismatch.access).as_symptom(mismatch.is_symptom);
}

}  // namespace

Ruling must_not_act(const Model& model, const View& request, std::string_view because) {
  if (const auto action = request.action()) {
    return broken("{}, yet the server {}", because, *action)
        .shown_by(request.accesses.empty() ? nullptr : request.accesses.front());
  }
  if (!request.x.response) return no_occasion();
  // Without the log, only a WRITE leaves a mark.
  return model.has(access_log) || (model.has(window_bytes) && !request.s3.is_put()) ? held() : no_evidence();
}

bool own_server_could_not_transfer(const Model& model, const View& served) {
  const auto& response = served.x.response;
  return !model.trace.judge_server && response && wire::xml_value(response->body, "Code") == "RDMATransferFailed";
}

Ruling must_serve(const Model& model, const View& request) {
  if (!was_wrongly_refused(model, request)) return held_if(request.offers_transfer() && request.by_rdma());
  return broken("{}", contrast(request)).shown_at(request.x.answered).shown_at(request.twin->x.answered).as_symptom();
}

Ruling must_leave_right_object(const Model& model, const View& request) {
  const Damage* damage = lookup(model.storage.damaged, request);
  if (damage == nullptr) return held_if(model.storage.verified.contains(&request));
  return broken("{}the server answered with {}; afterwards {}",
                read_was_short(model.facts, request) ? "the window could not be read whole, and " : "",
                request.answer(), damage->seen)
      .shown_at(request.x.answered)
      .shown_at(damage->read->x.answered);
}

Ruling must_deliver(const Model& model, const View& get) {
  const Delivery* delivery = lookup(model.deliveries, get);
  if (delivery == nullptr || !get.has_token()) return no_occasion();
  if (get.by_rdma() && delivery->selection.span.length > get.window_size()) return no_occasion();
  if (delivery->wrong)
    return broken("the server answered with {}, but {}", get.answer(), *delivery->wrong).shown_at(get.x.answered);
  return delivery->bytes_seen ? held() : no_evidence();
}

Ruling must_have_its_etag(const Model& model, const View& read) {
  const Version* version = version_read_by(model, read);
  if (version == nullptr || version->etag().empty() || read.etag().empty()) return no_occasion();
  if (version->etag() == read.etag()) return held();
  return broken("the ETag is {}, but these bytes were stored with ETag {}", wire::printable(read.etag()),
                wire::printable(version->etag()))
      .shown_at(version->ended())
      .shown_at(read.x.answered)
      .as_symptom();
}

Ruling must_stay_in_window(const View& request) {
  if (!request.x.window || request.prohibition() != Prohibition::none) return no_occasion();
  const trace::Window& window = *request.x.window;
  for (const Access* access : request.accesses) {
    if (window.offset_of(access->remote)) continue;
    return broken("the server posted {}; the window has {} bytes", describe(*access, window), window.size())
        .shown_by(access);
  }
  if (window.guard_damage) return broken("memory beside the window changed: {}", *window.guard_damage);
  return held_if(!request.accesses.empty() || (request.is_rdma_get() && window.at_answer));
}

Ruling batch_aspect(const Model& model, const View& request, Aspect aspect) {
  return aspect_of(lookup(model.readings, request), false, aspect);
}

Ruling queue_aspect(const Model& model, const View& request, Aspect aspect) {
  return aspect_of(lookup(model.readings, request), true, aspect);
}

Ruling either(Ruling first, Ruling second) { return second.state > first.state ? std::move(second) : std::move(first); }

// A breach needs shown harm. An access that lands and harms nothing has reached memory that the suite cannot see.
Ruling must_be_closed(const LateAccess& access) {
  if (!access.harm) return access.outside ? no_occasion() : access.landed ? inconclusive() : held();
  const std::string report = access.call->report();
  if (access.by_server) {
    return broken("the call reported {}, and then the server's transfer {}", report, *access.harm)
        .shown_at(access.call->call.ended)
        .shown_at(access.at)
        .unless_server_at_fault();
  }
  const bool was_running = access.at < access.call->call.ended;
  return broken("the request got {}{}, and the call reported {}; a {} under its token {}", access.request->answer(),
                was_running ? ", a later attempt filled the buffer" : "", report,
                was_running    ? "write before the call's end"
                : access.write ? "later write"
                               : "later read",
                *access.harm)
      .shown_at(access.request->x.sent)
      .shown_at(access.at);
}

void add_late_accesses(const Model& model, Rulings& out, const std::function<bool(const LateAccess&)>& is_covered) {
  for (const LateAccess& access : model.late_accesses) {
    if (is_covered(access)) out.add(*access.call, must_be_closed(access));
  }
}

bool tried_fence(const Model& model, const LateAccess& access) {
  return std::ranges::any_of(model.asked.during(access.call->call), [&](const Control* control) {
    return control->request.body.AsFence() != nullptr && control->view.x.sent > access.request->x.sent;
  });
}

Ruling must_complete(const CallView& call, std::string_view situation) {
  if (call.call.completed()) return held();
  return broken("{} the call reported {}", situation, call.report())
      .shown_at(call.call.ended)
      .as_symptom()
      .unless_server_at_fault();
}

std::optional<std::uint64_t> payload_length(const Model& model, const View& get) {
  const Delivery* delivery = lookup(model.deliveries, get);
  return delivery != nullptr ? delivery->selection.span.length : get.count();
}

bool offers_failover_from_dead_link(const Model& model, const CallView& call) {
  return call.call.link_down && !call.call.dc_fails && model.declares("failover");
}

Ruling wrong_answer(const Control& control, std::string_view though) {
  const bool valid = control.request.kind == wire::MessageKind::valid;
  return broken("{} {}, and the server answered with {}",
                valid ? EnumNameBody(control.request.body.type) : "the message", though, control.answer_in_words())
      .shown_at(control.view.x.answered);
}

bool was_considered(const Control& control) {
  const View& view = control.view;
  // The server's HTTP layer may be busy, or may turn away a body that is too long.
  const bool too_long = view.x.request.body.size() > wire::largest_message && view.status() / 100 == 4;
  return view.x.response && view.status() != 503 && !too_long && control.is_authentic();
}

std::optional<ErrorCode> due_refusal(const Model& model, const Control& control) {
  if (control.request.kind == wire::MessageKind::malformed) return ErrorCode::malformed;
  if (const auto* hello = control.request.body.AsHello()) {
    const bool in_common =
        std::ranges::count(hello->versions, wire::protocol_version) > 0 || control.welcome() != nullptr;
    return in_common ? std::nullopt : std::optional(ErrorCode::unsupported);
  }
  if (control.session().empty()) return ErrorCode::unknown_message;
  const Control* opening = model.served.opening(control.session());
  const bool lacking = opening != nullptr && !wire::offers_feature(*opening->welcome(), control.feature());
  return lacking ? std::optional(ErrorCode::unsupported) : std::nullopt;
}

bool is_refused_with(const Control& control, ErrorCode code) {
  return control.error() == code && control.view.status() == wire::control_status(code);
}

Ruling must_give_typed_error(const View& request, const Admission& admission) {
  const auto code = typed_error_of(request);
  const bool was_busy = !code && request.outcome == Outcome::busy && admission.due != ErrorCode::connection_lost;
  if (!request.x.response || was_busy || request.action()) return no_occasion();
  if (admission.code_is_possible && has_typed_form(request, *code)) return held();
  return broken("the token requires the typed error {} ({}), and the server answered with {}",
                wire::error_name(*admission.due), admission.because, typed_answer(request))
      .shown_at(request.x.answered);
}

Ruling must_try_again(const Model& model, const CallView& call, ErrorCode code) {
  const auto first = std::ranges::find_if(call.transfers, &View::has_token);
  if (call.call.cut_off || call.call.link_down || !call.call.result || first == call.transfers.end() ||
      typed_error_of(**first) != code)
    return no_occasion();
  if (std::ranges::count_if(call.transfers, &View::has_token) > 1) return held();
  const auto hinders = [](const Control* control) { return control->view.x.disturbed || !control->view.ok(); };
  if (std::ranges::any_of(model.asked.during(call.call), hinders)) return no_occasion();
  return broken("its only token got {}, and it sent no other", wire::error_name(code)).shown_at((*first)->x.answered);
}

Ruling must_not_admit(const Model& model, const View& request, const Admission& admission) {
  return must_not_act(model, request, fmt::format("the token must be rejected ({})", admission.because));
}

}  // namespace objwire::judge
