// A client's use of the extensions: what it sends, and how it recovers.
#include <algorithm>
#include <map>

#include "judge/extension_checks.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

constexpr std::size_t most_attempts = 8;

bool is_hello(const Control& control) { return control.request.body.AsHello() != nullptr; }

bool is_passing_failure(const View& view) {
  const unsigned status = view.status();
  return status == 0 || status == 408 || status == 429 || (status >= 500 && status != 501);
}

// Returns the Welcome of the session that the request names, if that offered the feature.
const control::WelcomeT* check_offered(Court& court, const Sessions& asked, const View& view,
                                       const std::string& session, std::string_view feature) {
  const Control* opening = asked.opening(session);
  // Without an adapter, the client can be older than the trace.
  if (opening == nullptr && court.facts.calls.empty()) return nullptr;
  if (opening == nullptr || !wire::offers_feature(*opening->welcome(), feature)) {
    court.breach("HEL-2", view,
                 fmt::format("it uses the feature {}, which no Welcome had offered for its session", feature));
    return nullptr;
  }
  if (view.asked_with(wire::instance_header) != opening->welcome()->instance) {
    court.breach("HEL-7", view, "it does not name the session's instance in x-amz-rdma-instance");
  }
  return opening->welcome();
}

void check_control_request(Court& court, const Sessions& asked, const Control& control) {
  const View& view = control.view;
  if (!is_hello(control) && control.session().empty()) {
    court.breach(
        "CTL-4", view,
        "the body is not a valid request" + (control.request.problem.empty() ? "" : ": " + control.request.problem));
  } else if (!control.is_authentic()) {
    court.breach("CTL-4", view, "it is not signed rightly over the hash of its body");
  } else if (const auto type = view.asked_with("content-type"); type != wire::control_content_type) {
    court.breach("CTL-4", view, "its Content-Type is " + wire::printable(type.value_or("missing")));
  }
  if (!control.session().empty()) check_offered(court, asked, view, control.session(), control.feature());
}

void check_tokens(Court& court, const Sessions& asked) {
  std::set<std::pair<std::string, std::uint64_t>> sent;
  for (const View* view : asked.offers) {
    const wire::Token* token = ow1_of(*view);
    if (token == nullptr) {
      court.breach("OWT-1", *view, "the token is not valid: " + token_of(*view).problem);
      continue;
    }
    if (token->direction != (view->s3.is_put() ? wire::Direction::put : wire::Direction::get)) {
      court.breach("OWT-1", *view, "the token's direction is not the request's");
    }
    if (view->reading && view->reading->session != token->session)
      court.breach("OWT-1", *view, "the token's session is not the message's");
    if (!sent.emplace(token->session, token->sequence).second) {
      court.breach("OWT-7", *view, fmt::format("an earlier request had sequence number {} too", token->sequence));
    }
    const control::WelcomeT* welcome = check_offered(court, asked, *view, token->session, "token");
    if (welcome == nullptr) continue;
    if (const char* transport = token->dc ? "dc" : "rc"; !wire::offers_transport(*welcome, transport)) {
      court.breach("HEL-2", *view, fmt::format("the token names the transport {}, which was not offered", transport));
    }
    if (token->segments.size() > welcome->limits->max_segments) {
      court.breach("OWT-1", *view,
                   fmt::format("the token has {} segments, and the limit is {}", token->segments.size(),
                               welcome->limits->max_segments));
    }
  }
  for (const View& view : court.facts.asked) {
    const bool due = view.s3.is_put() && view.token.is_ow1();
    if (due == wire::has_guard(view.x.request)) continue;
    court.breach("OWT-10", view,
                 due ? "it has an ow1 token and no guard" : "it has the guard, and is no PUT with an ow1 token");
  }
}

void check_fresh_psn(Court& court, const Sessions& asked) {
  std::map<std::pair<std::uint32_t, std::vector<std::uint8_t>>, std::uint32_t> last_psn;
  for (const Control& control : asked.controls) {
    const auto* connect = control.request.body.AsConnect();
    if (connect == nullptr) continue;
    const std::pair end{connect->queue_pair->qpn, connect->queue_pair->gid};
    if (last_psn.contains(end) && last_psn[end] == connect->psn) {
      court.breach("RC-6", control.view,
                   fmt::format("Connect has the psn of the last connection of queue pair {}", end.first));
    }
    if (control.answer.body.AsConnected() != nullptr) last_psn[end] = connect->psn;
  }
}

// A client may take its queue pair down after any trouble, so only a calm case's first operation on each counts.
void check_readiness(Court& court, const Sessions& asked) {
  const Facts& facts = court.facts;
  if (std::ranges::any_of(facts.asked, [](auto& v) { return v.x.disturbed || !v.x.response; }) ||
      std::ranges::any_of(facts.trace.calls, [](auto& c) { return c.cut_off || c.link_down; }) ||
      !facts.trace.restarts.empty()) {
    return;
  }
  std::set<std::uint32_t> used;
  for (const View* view : court.served.offers) {
    const wire::Token* token = ow1_of(*view);
    if (token == nullptr || token->dc || view->accesses.empty() || !used.insert(view->x.window->target).second)
      continue;
    const Access& access = *view->accesses.front();
    const bool unready = access.refusal.find("not ready to receive") != std::string::npos;
    if (!unready && !ends_disagree(access)) continue;
    const auto own = std::ranges::find_if(asked.offers, [&](auto* v) {
      return ow1_of(*v) && ow1_of(*v)->session == token->session && ow1_of(*v)->sequence == token->sequence;
    });
    if (own == asked.offers.end()) continue;
    const bool unsure = !unready && facts.trace.judge_server;
    court.breach("RC-3", **own,
                 fmt::format("{} failed: {}{}", describe(access, *view->x.window), access.refusal,
                             unsure ? " (a pair cannot show which end is set up wrongly: test each alone)" : ""));
  }
}

void check_reuse(Court& court, const Sessions& asked) {
  constexpr std::ptrdiff_t many = 4;
  const bool calm = court.facts.trace.probes.empty() && std::ranges::all_of(asked.offers, &View::by_rdma);
  const auto connects =
      std::ranges::count_if(asked.controls, [](auto& c) { return c.answer.body.AsConnected() != nullptr; });
  const bool in_turn =
      std::ranges::adjacent_find(asked.offers, [](auto* a, auto* b) { return a->races(*b); }) == asked.offers.end();
  if (calm && in_turn && std::ssize(asked.offers) > many && connects >= std::ssize(asked.offers)) {
    court.breach("RC-8", *asked.offers.back(),
                 fmt::format("{} transfers in turn took {} connections", asked.offers.size(), connects));
  }
}

// How many object requests the calls that ran beside this one made, itself included.
std::size_t object_requests(const Facts& facts, const CallView& call) {
  std::size_t count = 0;
  for (const CallView& other : facts.calls) {
    if (other.call.ended < call.call.began || call.call.ended < other.call.began) continue;
    std::set<std::string> distinct;
    for (const View* view : other.transfers)
      distinct.insert(view->x.request.target + view->asked_with("range").value_or(""));
    count += std::max<std::size_t>(distinct.size(), std::max<std::size_t>(other.call.reads.size(), 1));
  }
  return count;
}

void check_bounded(Court& court, const Sessions& asked, const CallView& call) {
  std::map<std::string, std::size_t> tokens;
  for (const View* view : call.transfers) {
    const bool shared_key = std::ranges::any_of(court.facts.calls, [&](auto& other) {
      return &other != &call && std::ranges::count(other.transfers, view) > 0;
    });
    if (view->token.is_ow1() && !shared_key &&
        ++tokens[view->x.request.target + view->asked_with("range").value_or("")] > most_attempts) {
      court.breach("HEL-9", call, "it sent more than 8 ow1 tokens for one object request");
    }
  }
  const auto controls = asked.during(call.call);
  for (const control::Body type : {control::Body::Hello, control::Body::Connect}) {
    const std::size_t count = std::ranges::count(controls, type, [](auto* c) { return c->request.body.type; });
    if (count > most_attempts && count > most_attempts * object_requests(court.facts, call)) {
      court.breach("HEL-9", call, fmt::format("it sent {} {} requests", count, EnumNameBody(type)));
    }
  }
}

void check_recovery(Court& court, const Sessions& asked, const CallView& call) {
  if (call.call.cut_off || !call.call.result || !call.call.objects.empty()) return;
  const auto controls = asked.during(call.call);
  const auto refused = std::ranges::find_if(
      controls, [](auto* c) { return is_hello(*c) && !c->welcome() && !is_passing_failure(c->view); });
  if (refused != controls.end() && call.requests.empty() && !call.call.completed() &&
      !court.facts.trace.declared.contains("transport:rc")) {
    court.breach("HEL-3", call,
                 fmt::format("Hello got {}; the client sent no request, and reported {}", (*refused)->answer_in_words(),
                             call.report()));
  }
  if (std::ranges::count_if(call.transfers, &View::has_token) != 1 || call.call.link_down) return;
  const auto code = typed_error_of(**std::ranges::find_if(call.transfers, &View::has_token));
  const bool hindered = std::ranges::any_of(controls, [](auto* c) { return c->view.x.disturbed || !c->view.ok(); });
  if (!hindered && (code == ErrorCode::unknown_session || code == ErrorCode::connection_lost)) {
    court.breach(code == ErrorCode::unknown_session ? "HEL-8" : "RC-7", call,
                 fmt::format("its only token got {}, and it sent no other", wire::error_name(*code)));
  }
}

// A probe that finds a standing registration dead shows that the client revoked it.
void check_fence_first(Court& court, const Sessions& asked) {
  if (!court.facts.trace.declared.contains("fence")) return;
  for (const trace::Probe& probe : court.facts.trace.probes) {
    const View& view = court.facts.asked.at(probe.exchange);
    const CallView* call = court.facts.call_of(view);
    const wire::Token* token = ow1_of(view);
    const Control* opening = token != nullptr ? asked.opening(token->session) : nullptr;
    if (opening == nullptr || !wire::offers_feature(*opening->welcome(), "fence") || call == nullptr ||
        !call->call.standing || !call->call.cut_off || view.x.response || probe.harm || probe.at < call->call.ended) {
      continue;
    }
    if (std::ranges::none_of(asked.controls, [](auto& c) { return c.request.body.AsFence() != nullptr; })) {
      court.breach("FEN-8", *call,
                   "it gave up on one window, and revoked the standing registration without trying a fence");
    }
  }
}

void check_hello_again(Court& court, const Sessions& asked) {
  constexpr std::ptrdiff_t grace = 3;
  const auto last = std::ranges::find_if(asked.controls.rbegin(), asked.controls.rend(), is_hello);
  if (last == asked.controls.rend() || !is_passing_failure(last->view) ||
      std::ranges::any_of(asked.controls, [](auto& c) { return c.welcome() != nullptr; })) {
    return;
  }
  const auto later = std::ranges::count_if(
      court.facts.calls, [&](auto& c) { return c.call.began > last->view.x.sent && !c.transfers.empty(); });
  if (later >= grace) {
    court.breach("HEL-4", last->view,
                 fmt::format("Hello got {}, and {} later calls sent no other", last->answer_in_words(), later));
  }
}

bool is_from_later_revision(const Control& control) {
  const auto all_among = [](const std::vector<std::string>& names, const std::set<std::string>& known) {
    return std::ranges::all_of(names, [&](auto& name) { return known.contains(name); });
  };
  const control::WelcomeT* welcome = control.welcome();
  return has_later_fields(control.view.x.response->body) ||
         (welcome != nullptr &&
          !(all_among(welcome->features, {std::begin(wire::known_features), std::end(wire::known_features)}) &&
            all_among(welcome->transports, {"dc", "rc"})));
}

// No client has to use what it is offered, so only a contrast within one case shows a breach.
void check_later_revisions(Court& court, const Sessions& asked) {
  std::set<const Control*> in_use;
  for (const View* view : asked.offers) {
    if (const wire::Token* token = ow1_of(*view))
      in_use.insert({asked.opening(token->session), asked.connecting(token->session, token->connection)});
  }
  std::set<control::Body> used_when_plain;
  for (const Control& control : asked.controls) {
    if (control.welcome() == nullptr && control.answer.body.AsConnected() == nullptr) continue;
    const bool used = in_use.contains(&control);
    const bool had_use =
        std::ranges::any_of(court.facts.calls, [&](auto& c) { return c.call.began > control.view.x.answered; });
    if (!is_from_later_revision(control)) {
      if (used) used_when_plain.insert(control.answer.body.type);
    } else if (used) {
      used_when_plain.erase(control.answer.body.type);
    } else if (had_use && used_when_plain.contains(control.answer.body.type)) {
      court.breach(
          "CTL-5", control.view,
          fmt::format("the client used an earlier {}, and not this one, which only adds what a later revision might",
                      control.answer_in_words()));
    }
  }
}

}  // namespace

bool is_released(const Court& court, const View& request, trace::Stamp when) {
  if (request.by_rdma() && !wire::inconsistency(request.x.request, request.window_size(), *request.x.response))
    return true;
  const Sessions& asked = court.asked;
  const Control* fence = asked.clean_fence(*ow1_of(request));
  return fence != nullptr && fence->view.x.answered < when;
}

std::string_view rule_for_unreleased(const Court& court, const CallView& call, const View& request) {
  const Sessions& asked = court.asked;
  const auto is_later_fence = [&](const Control* c) {
    return c->request.body.AsFence() && c->view.x.sent > request.x.sent;
  };
  return std::ranges::any_of(asked.during(call.call), is_later_fence) ? "FEN-7" : "OWT-8";
}

bool had_control_trouble(const Court& court, const CallView& call) {
  const Sessions& asked = court.asked;
  const bool needs_rc = court.facts.trace.declared.contains("transport:rc");
  return std::ranges::any_of(asked.controls, [&](const Control& c) {
    const bool matters = c.request.body.AsConnect() || (is_hello(c) && (needs_rc || is_passing_failure(c.view)));
    return matters && c.view.x.sent < call.call.ended && (c.view.x.disturbed || !c.view.ok());
  });
}

void check_client_extensions(Court& court) {
  const Sessions& asked = court.asked;
  for (const Control& control : asked.controls) check_control_request(court, asked, control);
  for (const auto check : {check_tokens, check_fresh_psn, check_readiness, check_reuse, check_fence_first,
                           check_hello_again, check_later_revisions}) {
    check(court, asked);
  }
  for (const CallView& call : court.facts.calls) {
    check_bounded(court, asked, call);
    check_recovery(court, asked, call);
  }
  check_reading_calls(court);
}

}  // namespace objwire::judge
