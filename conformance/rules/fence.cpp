// The rules of spec/fence.md: what a server vouches for, against what its operations did.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

bool is_fence(const Control& control) { return control.request.body.AsFence() != nullptr && control.is_authentic(); }

std::vector<const View*> named_by(const Sessions& served, const Control& fence) {
  std::vector<const View*> found;
  for (const View* view : served.offers) {
    if (ow1_of(*view) != nullptr && fence.names(*ow1_of(*view))) found.push_back(view);
  }
  return found;
}

// Calls `rule` with each fence and each request whose token it names.
void for_named(const Model& model, Rulings& out, const std::function<Ruling(const Control&, const View&)>& rule) {
  for (const Control& fence : model.served.controls) {
    if (!is_fence(fence) || fence.answer.body.AsFenced() == nullptr) continue;
    for (const View* named : named_by(model.served, fence)) out.add(*named, rule(fence, *named));
  }
}

// Whether the trace shows that the request had nothing running or failed when the fence was sent.
bool was_settled(const Model& model, const Control& fence, const View& named) {
  if (named.x.sent > fence.view.x.answered) return true;
  if (named.x.answered > fence.view.x.sent) return false;
  const auto& facts = model.facts;
  if (named.reading && named.reading->is_queue && named.ok()) {
    const Control* close = model.served.closing(named);
    const auto ended = [&](const Access* access) {
      return access->succeeded() && access->completed < fence.view.x.sent;
    };
    return close != nullptr && close->view.x.answered < fence.view.x.sent && facts.trace.has_access_log &&
           std::ranges::all_of(named.accesses, ended);
  }
  return facts.trace.has_access_log ? std::ranges::all_of(named.accesses, &Access::succeeded)
                                    : named.was_served() || named.outcome == Outcome::refused;
}

// Whether anything but a fence can have ended a running transfer of this session.
bool has_other_cause(const Facts& facts, const Sessions& served, const std::string& session) {
  const bool spoiled = std::ranges::any_of(served.offers, [](const View* v) {
    return v->x.disturbed || (v->x.window && !v->x.window->usable) || typed_error_of(*v) == ErrorCode::unknown_session;
  });
  // A real client may revoke its windows at any time.
  return spoiled || facts.trace.judge_client || !facts.trace.restarts.empty() ||
         std::ranges::any_of(served.controls,
                             [&](auto& c) { return c.request.body.AsDisconnect() && c.session() == session; });
}

}  // namespace

static void check_fen_1(const Model& model, Rulings& out) {
  for_named(model, out, [](const Control& fence, const View& named) {
    if (!fence.is_clean()) return no_occasion();
    for (const Access* access : named.accesses) {
      if (access->posted <= fence.view.x.answered) continue;
      return broken("the server answered clean to a fence for its token, and then posted {}",
                    describe(*access, *named.x.window))
          .shown_at(fence.view.x.answered)
          .shown_by(access);
    }
    return held();
  });
  for (const auto& [request, admission] : model.admissions) {
    if (admission.after_clean_fence) out.add(*request, must_not_admit(model, *request, admission));
  }
  for (const View* request : model.served.offers)
    out.add(*request, queue_aspect(model, *request, Aspect::idle_after_fence));
}
const Checker FEN_1({.needs = http, .needs_to_hold = access_log}, check_fen_1);

static void check_fen_2(const Model& model, Rulings& out) {
  for_named(model, out, [](const Control& fence, const View& named) {
    const trace::Stamp answered = fence.view.x.answered;
    for (const Access* access : named.accesses) {
      if (access->posted > answered || access->completed <= answered) continue;
      if (!fence.is_clean()) return held();
      return broken("the server answered clean to a fence for its token before {} had completed",
                    describe(*access, *named.x.window))
          .shown_by(access)
          .shown_at(answered);
    }
    return held_if(fence.is_clean() && !named.accesses.empty());
  });
}
const Checker FEN_2({.needs = access_log}, check_fen_2);

static void check_fen_3(const Model& model, Rulings& out) {
  for_named(model, out, [](const Control& fence, const View& named) {
    for (const Access* access : named.accesses) {
      if (access->completed > fence.view.x.answered || access->succeeded()) continue;
      if (!fence.is_clean()) return held();
      return broken("{} had failed ({}), yet the server answered clean to a fence for its token",
                    describe(*access, *named.x.window), access->refusal)
          .shown_at(access->completed)
          .shown_at(fence.view.x.answered);
    }
    return no_occasion();
  });
}
const Checker FEN_3({.needs = access_log}, check_fen_3);

static Ruling check_fen_4(const Model&, const Control& control) {
  if (!is_fence(control)) return no_occasion();
  return control.view.x.problem ? broken("Fence: {}", *control.view.x.problem)
                                : held_if(control.view.x.response.has_value());
}
const Checker FEN_4({.needs = whole_case, .needs_to_hold = nic_faults}, check_fen_4);

static Ruling check_fen_5(const Model& model, const View& request) {
  const wire::Token* token = request.reading || request.s3.is_transfer() ? ow1_of(request) : nullptr;
  if (token == nullptr || !request.x.response) return no_occasion();
  std::vector<const Control*> fences;
  for (const Control& control : model.served.controls) {
    if (is_fence(control) && control.view.x.sent < request.x.answered) fences.push_back(&control);
  }
  const auto code = typed_error_of(request);
  const Admission* admission = lookup(model.admissions, request);
  const auto was_answered = [](const Control* fence) { return fence->answer.body.AsFenced() != nullptr; };
  if (code == ErrorCode::spent && admission != nullptr && !admission->due && !admission->code_is_possible &&
      std::ranges::any_of(fences, was_answered))
    return broken("token {} passes the step of admission that gives this error, yet the server answered with {}",
                  token->sequence, typed_answer(request));
  if (std::ranges::any_of(fences, [&](const Control* fence) { return fence->names(*token); })) return no_occasion();
  const bool broke =
      (code == ErrorCode::connection_lost && !request.accesses.empty()) || request.outcome == Outcome::failed;
  const bool raced = std::ranges::any_of(fences, [&](const Control* fence) { return fence->view.races(request); });
  if (code == ErrorCode::fenced || (broke && raced && !has_other_cause(model.facts, model.served, token->session)))
    return broken("no fence named token {}, yet the server answered with {}", token->sequence, typed_answer(request));
  return held_if(!fences.empty() && request.was_served());
}
const Checker FEN_5({.needs = whole_case}, check_fen_5);

static Ruling check_fen_6(const Model& model, const Control& control) {
  if (!is_fence(control) || control.answer.body.AsFenced() == nullptr) return no_occasion();
  if (control.is_clean()) return held();
  const auto may_be_forgotten = [&](std::uint64_t number) {
    return may_be_below_floor(model.served, control.session(), number, control.view.x.answered);
  };
  const auto is_settled = [&](const View* named) { return was_settled(model, control, *named); };
  if (std::ranges::any_of(control.request.body.AsFence()->sequences, may_be_forgotten) ||
      !std::ranges::all_of(named_by(model.served, control), is_settled))
    return no_occasion();
  return broken("every named token was quiescent, yet the server answered with {}", control.answer_in_words());
}
const Checker FEN_6({.needs = whole_case}, check_fen_6);

static void check_fen_7(const Model& model, Rulings& out) {
  add_late_accesses(model, out, [&](const LateAccess& access) {
    return access.window == LateAccess::Window::unreleased && tried_fence(model, access);
  });
}
const Checker FEN_7({.needs = calls, .needs_to_hold = nic_faults}, check_fen_7);

// A probe that finds a standing registration closed shows that the client revoked it.
static void check_fen_8(const Model& model, Rulings& out) {
  if (!model.declares("fence")) return;
  const bool sent_fence = std::ranges::any_of(
      model.asked.controls, [](const Control& control) { return control.request.body.AsFence() != nullptr; });
  for (const LateAccess& access : model.late_accesses) {
    const trace::Call& call = access.call->call;
    const wire::Token* token = ow1_of(*access.request);
    const Control* opening = token != nullptr ? model.asked.opening(token->session) : nullptr;
    if (opening == nullptr || !wire::offers_feature(*opening->welcome(), "fence")) continue;
    if (access.by_server || !call.standing || !call.cut_off || access.request->x.response || access.at < call.ended)
      continue;
    if (sent_fence) {
      out.add(*access.call, held());
    } else if (!access.landed) {
      out.add(*access.call,
              broken("it gave up on one window, and revoked the standing registration without trying a fence")
                  .shown_at(access.at));
    }
  }
}
const Checker FEN_8({.needs = calls}, check_fen_8);

}  // namespace objwire::judge
