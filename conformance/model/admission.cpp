#include "model/admission.hpp"

#include <algorithm>

#include <ctime>

#include "model/model.hpp"

namespace objwire::judge {
namespace {

enum class Result { passes, unsure, fails };

struct Check {
  Result result;
  ErrorCode code;
  std::string_view because;  // Why it fails.
  bool after_clean_fence = false;
};

Result fails_if(bool condition, Result otherwise = Result::passes) { return condition ? Result::fails : otherwise; }

// A number that a request, a fence or a CloseQueue can have spent from `earliest` on, and surely had by `latest`.
struct Spending {
  std::uint64_t number;
  trace::Stamp earliest;
  trace::Stamp latest;
  const View* by;
};

std::vector<Spending> spendings(const Sessions& served, const std::string& session) {
  std::vector<Spending> found;
  for (const View* view : served.offers) {
    const wire::Token* token = ow1_of(*view);
    const auto code = typed_error_of(*view);
    if (token == nullptr || token->session != session || view->x.signing != Signing::valid ||
        code == ErrorCode::malformed || code == ErrorCode::unsupported || code == ErrorCode::unknown_session) {
      continue;
    }
    trace::Stamp latest = code || was_admitted(*view) ? view->x.answered : trace::never;
    for (const Access* access : view->accesses) latest = std::min(latest, access->posted);
    found.push_back({token->sequence, view->x.sent, latest, view});
  }
  for (const Control& control : served.controls) {
    const auto* close = control.request.body.AsCloseQueue();
    if (close != nullptr && close->session == session && control.is_authentic() && !control.error()) {
      const bool handled = control.answer.body.AsQueueClosed() != nullptr;
      found.push_back(
          {close->sequence, control.view.x.sent, handled ? control.view.x.answered : trace::never, &control.view});
    }
    const auto* fence = control.request.body.AsFence();
    if (fence == nullptr || fence->session != session || !control.is_authentic() || control.error()) continue;
    const trace::Stamp latest = control.answer.body.AsFenced() != nullptr ? control.view.x.answered : trace::never;
    for (const std::uint64_t number : fence->sequences)
      found.push_back({number, control.view.x.sent, latest, &control.view});
  }
  return found;
}

Result freshness(const Sessions& served, const View& view, const wire::Token& token, std::uint64_t width) {
  Result result = Result::passes;
  for (const Spending& other : spendings(served, token.session)) {
    if (other.by == &view || (other.number != token.sequence && other.number < token.sequence + width)) continue;
    // Of two copies that race, the later one must be refused if the other was served.
    const bool lost_race =
        other.number == token.sequence && other.by->was_served() && view.was_served() && other.earliest < view.x.sent;
    if (other.latest < view.x.sent || lost_race) return Result::fails;
    if (other.earliest < view.x.answered) result = Result::unsure;
  }
  return result;
}

// The server took the request's date, so its clock is within 15 minutes of that.
Result expiry(const View& view, const wire::Token& token) {
  constexpr std::uint64_t skew_ms = 16ULL * 60 * 1000;
  if (token.expires_at_ms == 0) return Result::passes;
  std::tm parts{};
  if (strptime(view.asked_with("x-amz-date").value_or("").c_str(), "%Y%m%dT%H%M%SZ", &parts) == nullptr)
    return Result::unsure;
  const std::uint64_t now_ms = static_cast<std::uint64_t>(timegm(&parts)) * 1000;
  return fails_if(token.expires_at_ms<now_ms - skew_ms, token.expires_at_ms> now_ms + skew_ms ? Result::passes
                                                                                              : Result::unsure);
}

bool connection_is_closed(const Sessions& served, const View& view, const wire::Token& token) {
  const Control* connect = served.connecting(token.session, token.connection);
  if (connect == nullptr) return true;
  const Control* disconnect = served.disconnecting(*connect);
  return (disconnect != nullptr && disconnect->view.x.answered < view.x.sent) ||
         std::ranges::any_of(served.offers, [&](const View* earlier) {
           const wire::Token* other = ow1_of(*earlier);
           return other && !other->dc && other->session == token.session && other->connection == token.connection &&
                  typed_error_of(*earlier) == ErrorCode::connection_lost &&
                  connect->view.x.answered < earlier->x.sent && earlier->x.answered < view.x.sent;
         });
}

// The steps in order, as far as the trace can follow them.
std::vector<Check> steps_for(const Facts& facts, const Sessions& served, const View& view) {
  const wire::Token* token = ow1_of(view);
  if (token == nullptr) {
    return {{Result::fails,
             token_of(view).kind == TokenKind::ow1_malformed ? ErrorCode::malformed : ErrorCode::unsupported,
             token_of(view).problem}};
  }
  if (view.reading && view.reading->session != token->session)
    return {{Result::fails, ErrorCode::malformed, "it names a different session from the message"}};
  const Control* opening = served.opening(token->session);
  const control::WelcomeT* welcome = opening != nullptr ? opening->welcome() : nullptr;
  std::vector<Check> steps{
      {welcome == nullptr ? Result::unsure : fails_if(!wire::offers_transport(*welcome, token->dc ? "dc" : "rc")),
       ErrorCode::unsupported, "its transport is not offered"},
      {fails_if(token->direction != (view.s3.is_put() ? wire::Direction::put : wire::Direction::get)),
       ErrorCode::malformed, "its direction differs from the request's"},
      {fails_if(session_is_closed(facts, served, view, token->session), Result::unsure), ErrorCode::unknown_session,
       "its session is not open"}};
  if (welcome == nullptr) {
    steps.push_back({Result::unsure, ErrorCode::spent});
    steps.push_back({Result::unsure, ErrorCode::expired});
    return steps;
  }
  const Control* fence = served.clean_fence(*token);
  const bool fenced = fence != nullptr && fence->view.x.answered < view.x.sent;
  steps.push_back(
      {freshness(served, view, *token, welcome->limits->replay_window), ErrorCode::spent,
       fenced ? "a fence for it had succeeded" : "its sequence number has been used, or is below the replay window",
       fenced});
  steps.push_back({expiry(view, *token), ErrorCode::expired, "it has expired"});
  steps.push_back({fails_if(token->segments.size() > welcome->limits->max_segments), ErrorCode::over_limit,
                   "it has more segments than max_segments"});
  if (!token->dc) {
    steps.push_back({fails_if(connection_is_closed(served, view, *token), Result::unsure), ErrorCode::connection_lost,
                     "its connection is not open"});
  }
  return steps;
}

}  // namespace

bool was_admitted(const View& view) {
  if (const auto code = typed_error_of(view)) return code == ErrorCode::fenced || !view.accesses.empty();
  const unsigned status = view.status();
  if (view.reading) return view.was_served();
  return view.by_rdma() || !view.accesses.empty() || status == 304 || status == 404 || status == 412 || status == 416;
}

bool session_is_closed(const Facts& facts, const Sessions& served, const View& request, const std::string& session) {
  const Control* opening = served.opening(session);
  // A real client's session can be older than the trace.
  if (opening == nullptr) return !facts.trace.judge_client;
  const auto restarted = [&](trace::Stamp at) { return opening->view.x.answered < at && at < request.x.sent; };
  return access_key_of(request) != access_key_of(opening->view) || std::ranges::any_of(facts.trace.restarts, restarted);
}

bool may_be_below_floor(const Sessions& served, const std::string& session, std::uint64_t number, trace::Stamp when) {
  const Control* opening = served.opening(session);
  return opening == nullptr || std::ranges::any_of(spendings(served, session), [&](const Spending& other) {
           return other.earliest < when && other.number >= number + opening->welcome()->limits->replay_window;
         });
}

Admission admission_of(const Facts& facts, const Sessions& served, const View& request) {
  Admission admission;
  for (const Check& step : steps_for(facts, served, request)) {
    if (step.result != Result::passes && typed_error_of(request) == step.code) admission.code_is_possible = true;
    if (step.result == Result::fails)
      return {step.code, std::string(step.because), step.after_clean_fence, admission.code_is_possible};
  }
  return admission;
}

std::map<const View*, Admission> replay_admissions(const Model& model) {
  std::map<const View*, Admission> admissions;
  for (const View* view : model.served.offers) {
    // Authentication comes first, and is Core's to judge.
    if (!view->reading && view->x.signing == Signing::valid && view->status() != 403)
      admissions.emplace(view, admission_of(model.facts, model.served, *view));
  }
  return admissions;
}

}  // namespace objwire::judge
