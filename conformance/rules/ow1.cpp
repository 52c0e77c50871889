// The rules of spec/ow1.md: the binary token, its admission and the PUT guard.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

bool has_ow1_token(const View& request) {
  return request.reading || (request.s3.is_transfer() && request.token.is_ow1());
}

// The codes of steps 1, 2, 3, 6 and 7.
bool is_about_token_itself(std::optional<ErrorCode> code) {
  return code == ErrorCode::malformed || code == ErrorCode::unsupported || code == ErrorCode::expired ||
         code == ErrorCode::over_limit;
}

}  // namespace

static Ruling check_owt_1(const Model& model, const View& request) {
  if (!has_ow1_token(request)) return no_occasion();
  const wire::Token* token = ow1_of(request);
  if (token == nullptr) return broken("the token is not valid: {}", token_of(request).problem);
  if (token->direction != (request.s3.is_put() ? wire::Direction::put : wire::Direction::get))
    return broken("the token's direction differs from the request's");
  if (request.reading && request.reading->session != token->session)
    return broken("the token names a different session from the message");
  const Control* opening = model.asked.opening(token->session);
  if (opening == nullptr) return no_evidence();
  const auto limit = opening->welcome()->limits->max_segments;
  return token->segments.size() <= limit
             ? held()
             : broken("the token has {} segments, and the limit is {}", token->segments.size(), limit);
}
const Checker OWT_1({.needs = http}, check_owt_1);

static Ruling check_owt_2(const Model& model, const View& request) {
  if (!request.x.window || request.x.window->segments.size() <= 1) return no_occasion();
  const Ruling bounds = must_stay_in_window(request);
  if (bounds.state == RuleState::broken || !request.by_rdma()) return bounds;
  return (request.s3.is_get() ? must_deliver(model, request) : must_leave_right_object(model, request)).as_symptom();
}
const Checker OWT_2({.needs = http, .needs_to_hold = stored_object, .yields_to = {&ERR_4, &CON_1, &CON_3}},
                    check_owt_2);

static Ruling check_owt_3(const Model& model, const View& request) {
  const Admission* admission = lookup(model.admissions, request);
  if (admission == nullptr) return no_occasion();
  const Ruling access =
      is_about_token_itself(admission->due) ? must_not_admit(model, request, *admission) : no_occasion();
  return either(
      access, is_about_token_itself(typed_error_of(request)) ? must_leave_right_object(model, request) : no_occasion());
}
const Checker OWT_3({.needs = http, .needs_to_hold = stored_object}, check_owt_3);

static Ruling check_owt_4(const Model& model, const View& request) {
  const Admission* admission = lookup(model.admissions, request);
  // A closed session and a closed connection have rules of their own.
  if (admission == nullptr || admission->due == ErrorCode::unknown_session ||
      admission->due == ErrorCode::connection_lost)
    return no_occasion();
  if (admission->due) return must_give_typed_error(request, *admission);
  if (!admission->code_is_possible || has_typed_form(request, *typed_error_of(request))) return no_occasion();
  return broken("the status or reply is not that of the typed error: {}", typed_answer(request));
}
const Checker OWT_4({.needs = http, .needs_to_hold = whole_case}, check_owt_4);

static Ruling check_owt_5(const Model& model, const View& request) {
  const Admission* admission = lookup(model.admissions, request);
  if (admission == nullptr || admission->due) return no_occasion();
  const auto code = typed_error_of(request);
  const bool needs_cause = code == ErrorCode::malformed || code == ErrorCode::unsupported || code == ErrorCode::spent ||
                           code == ErrorCode::expired;
  if (!needs_cause || admission->code_is_possible) return held_if(was_admitted(request));
  return broken("token {} passes the step of admission that gives this error, yet the server answered with {}",
                ow1_of(request)->sequence, typed_answer(request))
      .shown_at(request.x.answered);
}
const Checker OWT_5({.needs = whole_case, .yields_to = {&FEN_5}}, check_owt_5);

static Ruling check_owt_6(const Model& model, const View& request) {
  const Admission* admission = lookup(model.admissions, request);
  if (admission == nullptr) return no_occasion();
  const bool is_stale = admission->due == ErrorCode::spent && !admission->after_clean_fence;
  return either(is_stale ? must_not_admit(model, request, *admission) : no_occasion(),
                typed_error_of(request) == ErrorCode::spent ? must_leave_right_object(model, request) : no_occasion());
}
const Checker OWT_6({.needs = http, .needs_to_hold = stored_object}, check_owt_6);

static void check_owt_7(const Model& model, Rulings& out) {
  std::map<std::pair<std::string, std::uint64_t>, const View*> sent;
  for (const View* request : model.asked.offers) {
    const wire::Token* token = ow1_of(*request);
    if (token == nullptr) continue;
    const auto [first, is_new] = sent.try_emplace({token->session, token->sequence}, request);
    out.add(*request, is_new ? held()
                             : broken("an earlier request had sequence number {} too", token->sequence)
                                   .shown_at(first->second->x.sent)
                                   .shown_at(request->x.sent));
  }
}
const Checker OWT_7({.needs = http}, check_owt_7);

static void check_owt_8(const Model& model, Rulings& out) {
  add_late_accesses(model, out, [&](const LateAccess& access) {
    return access.window == LateAccess::Window::unreleased && !tried_fence(model, access);
  });
}
const Checker OWT_8({.needs = calls}, check_owt_8);

static Ruling check_owt_9(const Model&, const View& request) {
  const auto failed = std::ranges::find_if(request.accesses,
                                           [](const Access* access) { return access->status && !access->succeeded(); });
  if (request.reading || ow1_of(request) == nullptr || failed == request.accesses.end() || !request.x.response)
    return no_occasion();
  if (!request.by_rdma()) return held();
  return broken("{} failed, yet the server answered with {}", describe(**failed, *request.x.window), request.answer())
      .shown_at((*failed)->completed)
      .shown_at(request.x.answered);
}
const Checker OWT_9({.needs = access_log}, check_owt_9);

static Ruling check_owt_10(const Model&, const View& request) {
  const bool is_due = request.s3.is_put() && request.token.is_ow1();
  if (is_due == has_guard(request)) return held_if(is_due);
  return is_due ? broken("it has an ow1 token and no guard")
                : broken("it has the guard, but is not a PUT with an ow1 token");
}
const Checker OWT_10({.needs = http}, check_owt_10);

static Ruling check_owt_11(const Model& model, const View& request) {
  if (!request.s3.is_put() || !has_guard(request) || request.token.is_ow1()) return no_occasion();
  if (request.ok() && request.outcome != Outcome::declined)
    return broken("it has the guard and no ow1 token, yet the server answered with {}", request.answer())
        .shown_at(request.x.answered);
  return must_leave_right_object(model, request);
}
const Checker OWT_11({.needs = stored_object}, check_owt_11);

static Ruling check_owt_12(const Model& model, const View& request) {
  if (!has_wrong_md5(request)) return no_occasion();
  if (!request.by_rdma()) return must_leave_right_object(model, request);
  return broken("the token's content_md5 is not the MD5 of the window, yet the server answered with {}",
                request.answer())
      .shown_at(request.x.answered);
}
const Checker OWT_12({.needs = stored_object}, check_owt_12);

static Ruling check_owt_13(const Model& model, const View& request) {
  const Admission* admission = lookup(model.admissions, request);
  if (admission == nullptr || admission->due || !request.x.response || !was_admitted(request)) return no_occasion();
  const Control* opening = model.served.opening(ow1_of(request)->session);
  if (opening == nullptr) return no_evidence();
  if (instance_answering(request) == opening->welcome()->instance) return held();
  return broken("the answer, with {}, does not name the session's instance", request.answer());
}
const Checker OWT_13({.needs = http}, check_owt_13);

}  // namespace objwire::judge
