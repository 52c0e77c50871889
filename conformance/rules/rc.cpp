// The rules of spec/rc.md: reliable connections.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

// The token of a request over RC whose window is known; otherwise null.
const wire::Token* rc_token_of(const View& request) {
  const wire::Token* token = ow1_of(request);
  return token != nullptr && !token->dc && request.x.window ? token : nullptr;
}

// An operation that reached this request's window through another queue pair than its connection's.
bool went_astray(const Facts& facts, const View& view, const Access& access) {
  return access.target != view.x.window->target && view.x.sent < access.posted && access.posted < view.x.answered &&
         view.x.window->offset_of(access.remote) &&
         std::ranges::none_of(
             facts.served, [&](auto& other) { return std::ranges::count(other.accesses, &access) > 0; });
}

// What a server owes a request whose connection failed or closed under it.
Ruling must_report_lost_connection(const Model& model, const View& request, const wire::Token& token) {
  const auto code = typed_error_of(request);
  // A queue's answer comes before its operations.
  if (!request.x.response || request.x.ring || code == ErrorCode::fenced) return no_occasion();
  if (code == ErrorCode::connection_lost) return held();
  const Control* connect = model.served.connecting(token.session, token.connection);
  const Control* disconnect = connect != nullptr ? model.served.disconnecting(*connect) : nullptr;
  for (const Access* access : request.accesses) {
    const auto what = [&] { return describe(*access, *request.x.window); };
    if (access->status && !access->succeeded() && access->completed < request.x.answered)
      return broken("{} failed, and the server answered with {}", what(), typed_answer(request))
          .shown_at(access->completed);
    if (disconnect == nullptr || access->completed <= disconnect->view.x.answered) continue;
    return broken("the connection closed before {} had completed, and the server answered with {}", what(),
                  typed_answer(request))
        .shown_at(disconnect->view.x.answered);
  }
  if (model.has(access_log) || request.x.window->usable || request.outcome != Outcome::failed) return no_occasion();
  return broken("the window could not be reached, and the server answered with {}", typed_answer(request));
}

}  // namespace

static Ruling check_rc_1(const Model& model, const Control& control) {
  const auto* connect = control.request.body.AsConnect();
  if (connect == nullptr || !was_considered(control) || due_refusal(model, control)) return no_occasion();
  const auto* connected = control.answer.body.AsConnected();
  if (connected == nullptr) return control.error() ? no_occasion() : wrong_answer(control, "is valid");
  if (const auto why = wire::disagreement(*connect, *connected))
    return broken("Connected does not agree with Connect: {}", *why);
  if (model.served.connecting(control.session(), connected->connection) == &control) return held();
  return broken("connection {} had been given before in this session", connected->connection);
}
const Checker RC_1({.needs = http, .needs_to_hold = whole_case, .yields_to = {&CTL_3, &HEL_6}}, check_rc_1);

// Only with the suite's own client is the other end known to be right.
static Ruling check_rc_2(const Model& model, const View& request) {
  if (rc_token_of(request) == nullptr || model.trace.judge_client || !request.x.window->usable) return no_occasion();
  for (const Access* access : request.accesses) {
    if (access->ends_disagree)
      return broken("{} failed: {}", describe(*access, *request.x.window), access->refusal).shown_by(access);
  }
  return held_if(request.was_served());
}
const Checker RC_2({.needs = whole_case, .needs_to_hold = access_log}, check_rc_2);

// A client may take its queue pair down after any trouble, so only a calm case's first operation on each counts.
static void check_rc_3(const Model& model, Rulings& out) {
  const auto is_troubled = [](const trace::Call& call) { return call.cut_off || call.link_down; };
  const auto went_wrong = [](const trace::Exchange& exchange) { return exchange.disturbed || !exchange.response; };
  if (std::ranges::any_of(model.trace.asked, went_wrong) || std::ranges::any_of(model.trace.calls, is_troubled) ||
      !model.trace.restarts.empty())
    return;
  std::set<std::uint32_t> used;
  for (const View* served : model.served.offers) {
    const wire::Token* token = rc_token_of(*served);
    if (token == nullptr) continue;
    const auto asked = std::ranges::find_if(model.asked.offers, [&](const View* request) {
      const wire::Token* own = ow1_of(*request);
      return own != nullptr && own->session == token->session && own->sequence == token->sequence;
    });
    if (asked == model.asked.offers.end()) continue;
    out.add(**asked, held_if(served->by_rdma()));
    if (served->accesses.empty() || !used.insert(served->x.window->target).second) continue;
    const Access& access = *served->accesses.front();
    if (!access.target_was_not_ready && !access.ends_disagree) continue;
    const bool is_unsure = !access.target_was_not_ready && model.trace.judge_server;
    out.add(**asked, broken("{} failed: {}{}", describe(access, *served->x.window), access.refusal,
                            is_unsure ? side_unknown : "")
                         .shown_by(&access));
  }
}
const Checker RC_3({.needs = calls, .needs_to_hold = access_log}, check_rc_3);

static Ruling check_rc_4(const Model& model, const View& request) {
  const Admission* admission = lookup(model.admissions, request);
  if (admission != nullptr && admission->due == ErrorCode::connection_lost) {
    if (Ruling ruling = must_not_admit(model, request, *admission); ruling.state == RuleState::broken) return ruling;
  }
  if (rc_token_of(request) == nullptr) return no_occasion();
  for (const Access& access : model.trace.accesses) {
    if (went_astray(model.facts, request, access))
      return broken("the server posted {} on another connection than the token's", describe(access, *request.x.window))
          .shown_by(&access);
  }
  return held_if(!request.accesses.empty() || request.was_served());
}
const Checker RC_4({.needs = http, .needs_to_hold = access_log}, check_rc_4);

static Ruling check_rc_5(const Model& model, const View& request) {
  const Admission* admission = lookup(model.admissions, request);
  const bool was_closed = admission != nullptr && admission->due == ErrorCode::connection_lost;
  const wire::Token* token = rc_token_of(request);
  return either(was_closed ? must_give_typed_error(request, *admission) : no_occasion(),
                token != nullptr ? must_report_lost_connection(model, request, *token) : no_occasion());
}
const Checker RC_5({.needs = http, .needs_to_hold = whole_case, .yields_to = {&RC_2}}, check_rc_5);

static void check_rc_6(const Model& model, Rulings& out) {
  std::map<std::pair<std::uint32_t, std::vector<std::uint8_t>>, std::uint32_t> last_psn;
  for (const Control& control : model.asked.controls) {
    const auto* connect = control.request.body.AsConnect();
    if (connect == nullptr) continue;
    const std::pair end{connect->queue_pair->qpn, connect->queue_pair->gid};
    const bool repeats = last_psn.contains(end) && last_psn[end] == connect->psn;
    out.add(control.view, repeats ? broken("Connect has the psn of the last connection of queue pair {}", end.first)
                                  : held_if(!last_psn.empty()));
    if (control.answer.body.AsConnected() != nullptr) last_psn[end] = connect->psn;
  }
}
const Checker RC_6({.needs = calls}, check_rc_6);

static Ruling check_rc_7(const Model& model, const CallView& call) {
  return must_try_again(model, call, ErrorCode::connection_lost);
}
const Checker RC_7({.needs = calls}, check_rc_7);

static void check_rc_8(const Model& model, Rulings& out) {
  constexpr std::ptrdiff_t many = 4;
  const std::vector<const View*>& transfers = model.asked.offers;
  const auto race = [](const View* a, const View* b) { return a->races(*b); };
  const bool calm = model.trace.probes.empty() && std::ranges::all_of(transfers, &View::by_rdma);
  if (!calm || std::ssize(transfers) <= many || std::ranges::adjacent_find(transfers, race) != transfers.end()) return;
  const auto connections = std::ranges::count_if(
      model.asked.controls, [](const Control& control) { return control.answer.body.AsConnected() != nullptr; });
  out.add(*transfers.back(), connections >= std::ssize(transfers)
                                 ? broken("{} consecutive transfers used {} connections", transfers.size(), connections)
                                 : held_if(connections > 0));
}
const Checker RC_8({.needs = calls}, check_rc_8);

static void check_rc_9(const Model& model, Rulings& out) {
  const auto failed_over_dc = [](const View* request) {
    return request->outcome == Outcome::failed && request->token.token && request->token.token->dc;
  };
  const auto is_over_rc = [](const View* request) { return request->token.token && !request->token.token->dc; };
  std::size_t calls_that_tried_dc = 0;
  for (const CallView& call : model.facts.calls) {
    if (!call.call.dc_fails || std::ranges::none_of(call.transfers, failed_over_dc)) continue;
    // The server may have refused the client a connection.
    const auto is_connect = [](const Control* control) { return control->request.body.AsConnect() != nullptr; };
    if (std::ranges::none_of(call.transfers, is_over_rc) &&
        std::ranges::none_of(model.asked.during(call.call), is_connect)) {
      out.add(call, broken("its transfers over DC failed, and it did not try RC"));
    } else {
      out.add(call, ++calls_that_tried_dc > occasional_trials
                        ? broken("{} calls tried DC first, although it failed each time", calls_that_tried_dc)
                        : held());
    }
  }
}
const Checker RC_9({.needs = calls}, check_rc_9);

static Ruling check_rc_10(const Model&, const Control& control) {
  if (control.view.x.waited_for_look_up != true) return held_if(control.view.x.waited_for_look_up.has_value());
  return broken("Connect was not answered until the look-up of another client's address had ended")
      .shown_at(control.view.x.answered);
}
const Checker RC_10({.needs = nic_faults}, check_rc_10);

static Ruling check_rc_11(const Model& model, const Control& control) {
  const bool is_earlier_row = due_refusal(model, control) || control.error() == ErrorCode::unknown_session;
  if (!control.view.x.look_up_failed || !was_considered(control) || is_earlier_row) return no_occasion();
  // A server can answer first, and look the address up afterwards.
  if (control.answer.body.AsConnected() != nullptr) return no_occasion();
  return is_refused_with(control, ErrorCode::unreachable)
             ? held()
             : wrong_answer(control, "names an address that the server could not resolve");
}
const Checker RC_11({.needs = nic_faults, .yields_to = {&RC_1}}, check_rc_11);

static Ruling check_rc_12(const Model& model, const Control& control) {
  if (control.request.body.AsDisconnect() == nullptr || !was_considered(control) || due_refusal(model, control) ||
      control.error() == ErrorCode::unknown_session)
    return no_occasion();
  if (control.answer.body.AsDisconnected() != nullptr) return held();
  // Only a session's Welcome shows that the server offers the feature.
  const bool is_active = model.served.opening(control.session()) != nullptr &&
                         !session_is_closed(model.facts, model.served, control.view, control.session());
  return is_active ? wrong_answer(control, "is valid") : no_occasion();
}
const Checker RC_12({.needs = http, .yields_to = {&CTL_3, &HEL_6}}, check_rc_12);

}  // namespace objwire::judge
