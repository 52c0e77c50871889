// A server's control answers, and its transfers under ow1 tokens: CTL, HEL, RC and the PUT guard.
#include <algorithm>

#include "judge/extension_checks.hpp"
#include "wire/digest.hpp"

namespace objwire::judge {
namespace {

void breach(Court& court, std::string_view rule, const Control& control, const std::string& though) {
  const bool valid = control.request.kind == wire::MessageKind::valid;
  court.breach(
      rule, control.view,
      fmt::format("{} {}, and the server answered with {}",
                  valid ? EnumNameBody(control.request.body.type) : "the message", though, control.answer_in_words()));
}

bool is_refused_with(const Control& control, ErrorCode code) {
  return control.error() == code && control.view.status() == wire::control_status(code);
}

// The refusal that CTL-2 demands, if any.
std::optional<ErrorCode> due_refusal(const Sessions& served, const Control& control) {
  if (control.request.kind == wire::MessageKind::malformed) return ErrorCode::malformed;
  if (const auto* hello = control.request.body.AsHello()) {
    const bool in_common =
        std::ranges::count(hello->versions, wire::protocol_version) > 0 || control.welcome() != nullptr;
    return in_common ? std::nullopt : std::optional(ErrorCode::unsupported);
  }
  if (control.session().empty()) return ErrorCode::unknown_message;
  const Control* opening = served.opening(control.session());
  const bool lacking = opening != nullptr && !wire::offers_feature(*opening->welcome(), control.feature());
  return lacking ? std::optional(ErrorCode::unsupported) : std::nullopt;
}

std::optional<std::string> flaw_in_lists(const control::WelcomeT& welcome) {
  const auto named = [&](const char* feature) { return std::ranges::count(welcome.features, feature) > 0; };
  if (!named("hello")) return "its features lack hello";
  for (const char* feature : {"rc", "fence", "batch", "queue"}) {
    if (named(feature) && !named("token")) return fmt::format("it names {} without token", feature);
  }
  if (named("rc") != (std::ranges::count(welcome.transports, "rc") > 0)) return "only one of its lists names rc";
  if (named("rc") && welcome.limits->max_connections == 0) return "it offers rc, and no connection";
  if (named("queue") && welcome.limits->max_queues == 0) return "it offers queue, with a max_queues of 0";
  return std::nullopt;
}

void check_welcome(Court& court, const Sessions& served, const Control& hello) {
  const control::WelcomeT* welcome = hello.welcome();
  if (welcome == nullptr) {
    if (hello.error() != ErrorCode::busy)
      breach(court, "HEL-1", hello, "needs a valid Welcome with one of its versions");
  } else if (const auto flaw = flaw_in_lists(*welcome)) {
    court.breach("HEL-1", hello.view, "the Welcome is wrong: " + *flaw);
  } else if (served.opening(welcome->session) != &hello) {
    court.breach("HEL-5", hello.view, "the server had issued this Welcome's session name before");
  }
}

void check_connected(Court& court, const Sessions& served, const Control& connect) {
  const auto* connected = connect.answer.body.AsConnected();
  if (connected == nullptr) {
    if (!connect.error()) breach(court, "RC-1", connect, "is valid");
  } else if (const auto why = wire::disagreement(*connect.request.body.AsConnect(), *connected)) {
    court.breach("RC-1", connect.view, "Connected does not agree with Connect: " + *why);
  } else if (served.connecting(connect.session(), connected->connection) != &connect) {
    court.breach("RC-1", connect.view,
                 fmt::format("connection {} had been given before in this session", connected->connection));
  }
}

void check_control(Court& court, const Sessions& served, const Control& control) {
  const View& view = control.view;
  if (!view.x.response) return;
  const bool acted = control.answer.kind == wire::MessageKind::valid && !control.error();
  if (!control.is_authentic()) {
    if (acted) breach(court, "CTL-1", control, "is not signed rightly over the hash of its body");
    return;
  }
  if (view.x.request.body.size() > wire::largest_message && view.status() / 100 == 4) return;
  // Any request may find the server's HTTP layer busy.
  if (view.status() == 503) return;
  if (const auto due = due_refusal(served, control)) {
    const std::string why = control.request.problem.empty() ? "" : " (" + control.request.problem + ")";
    if (!is_refused_with(control, *due))
      breach(court, "CTL-2", control, fmt::format("calls for {}{}", EnumNameErrorCode(*due), why));
  } else if (!control.session().empty() && session_is_closed(court.facts, served, view, control.session())) {
    const bool refused =
        is_refused_with(control, ErrorCode::unknown_session) || control.error() == ErrorCode::unsupported;
    if (!refused) breach(court, "HEL-6", control, "names a session that is not open");
  } else if (!acted && has_later_fields(view.x.request.body) &&
             control.error().value_or(ErrorCode::other) <= ErrorCode::unsupported) {
    breach(court, "CTL-3", control, "is valid, with fields of a later revision");
  } else if (control.request.body.AsHello() != nullptr) {
    check_welcome(court, served, control);
  } else if (control.request.body.AsConnect() != nullptr) {
    check_connected(court, served, control);
  }
}

// An operation that reached this request's window through another queue pair than its connection's.
bool went_astray(const Facts& facts, const View& view, const Access& access) {
  return access.target != view.x.window->target && view.x.sent < access.posted && access.posted < view.x.answered &&
         view.x.window->offset_of(access.remote) &&
         std::ranges::none_of(
             facts.served, [&](auto& other) { return std::ranges::count(other.accesses, &access) > 0; });
}

void check_connection_use(Court& court, const Sessions& served, const View& view, const wire::Token& token) {
  const Facts& facts = court.facts;
  for (const Access& access : facts.trace.accesses) {
    if (!went_astray(facts, view, access)) continue;
    court.breach(
        "RC-4", view,
        fmt::format("the server posted {} on another connection than the token's", describe(access, *view.x.window)));
  }
  const Control* connect = served.connecting(token.session, token.connection);
  const Control* disconnect = connect != nullptr ? served.disconnecting(*connect) : nullptr;
  const auto code = typed_error_of(view);
  // A queue's answer comes before its operations.
  const bool answered_otherwise =
      view.x.response && !view.x.ring && code != ErrorCode::connection_lost && code != ErrorCode::fenced;
  for (const Access* access : view.accesses) {
    const std::string what = describe(*access, *view.x.window);
    if (ends_disagree(*access) && !facts.trace.judge_client && view.x.window->usable) {
      court.breach("RC-2", view, fmt::format("{} failed: {}", what, access->refusal));
    } else if (answered_otherwise && access->status && !access->succeeded() && access->completed < view.x.answered) {
      court.breach("RC-5", view, fmt::format("{} failed, and the server answered with {}", what, typed_answer(view)));
    } else if (answered_otherwise && disconnect != nullptr && disconnect->view.x.answered < access->completed) {
      court.breach("RC-5", view,
                   fmt::format("the connection closed before {} had completed, and the server answered with {}", what,
                               typed_answer(view)));
    }
  }
  if (!facts.trace.has_access_log && !view.x.window->usable && view.outcome == Outcome::failed && answered_otherwise) {
    court.breach("RC-5", view, "the window could not be reached, and the server answered with " + typed_answer(view));
  }
}

bool has_wrong_md5(const View& put) {
  const wire::Token* token = ow1_of(put);
  const auto payload =
      token != nullptr && put.s3.is_put() && !token->content_md5.empty() ? payload_of(put) : std::nullopt;
  return payload && wire::digest("md5", *payload) != token->content_md5;
}

void check_transfer(Court& court, const Sessions& served, const View& view) {
  const wire::Token* token = ow1_of(view);
  if (view.s3.is_put() && view.ok() && wire::has_guard(view.x.request) && !view.token.is_ow1() &&
      view.outcome != Outcome::declined) {
    court.breach("OWT-11", view, "it has the guard and no ow1 token, yet the server answered with " + view.answer());
  }
  if (token == nullptr || !view.x.window) return;
  if (!token->dc) check_connection_use(court, served, view, *token);
  if (!view.by_rdma()) return;
  if (has_wrong_md5(view)) {
    court.breach("OWT-12", view,
                 "the token's content_md5 is not the window's, yet the server answered with " + view.answer());
  }
  for (const Access* access : view.accesses) {
    if (!access->status || access->succeeded()) continue;
    court.breach(
        "OWT-9", view,
        fmt::format("{} failed, yet the server answered with {}", describe(*access, *view.x.window), view.answer()));
  }
}

}  // namespace

bool ends_disagree(const Access& access) {
  return std::ranges::any_of(std::array{"packet sequence number", "two ends disagree", "connected to another"},
                             [&](const char* reason) { return access.refusal.find(reason) != std::string::npos; });
}

std::string_view rule_against_storing(const View& put) {
  if (wire::has_guard(put.x.request) && !put.token.is_ow1()) return "OWT-11";
  if (has_wrong_md5(put)) return "OWT-12";
  switch (typed_error_of(put).value_or(ErrorCode::other)) {
    case ErrorCode::unknown_session: return "HEL-6";
    case ErrorCode::spent: return "OWT-6";
    case ErrorCode::malformed:
    case ErrorCode::unsupported:
    case ErrorCode::expired:
    case ErrorCode::over_limit: return "OWT-3";
    default: return "";
  }
}

void check_server_extensions(Court& court) {
  const Sessions& served = court.served;
  // These rules bind only a server that has extensions. Any other refuses a Hello in its own way.
  if (std::ranges::none_of(served.controls,
                           [](auto& c) { return c.view.x.response && wire::has_control_type(*c.view.x.response); }))
    return;
  for (const Control& control : served.controls) check_control(court, served, control);
  if (std::ranges::none_of(served.controls,
                           [](auto& c) { return c.welcome() && wire::offers_feature(*c.welcome(), "token"); }))
    return;
  check_admission(court, served);
  check_readings(court, served);
  for (const View& view : court.facts.served) check_transfer(court, served, view);
  check_fences(court, served);
}

}  // namespace objwire::judge
