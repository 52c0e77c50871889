// What a server vouched for, against what its operations did.
#include <algorithm>

#include "judge/extension_checks.hpp"

namespace objwire::judge {
namespace {

std::vector<const View*> named_by(const Sessions& served, const Control& fence) {
  std::vector<const View*> found;
  for (const View* view : served.offers) {
    if (ow1_of(*view) != nullptr && fence.names(*ow1_of(*view))) found.push_back(view);
  }
  return found;
}

void check_clean(Court& court, const Control& fence, const View& named) {
  const trace::Stamp vouched = fence.view.x.answered;
  for (const Access* access : named.accesses) {
    const std::string what = describe(*access, *named.x.window);
    if (access->posted > vouched) {
      court.breach("FEN-1", named, "the server answered clean to a fence for its token, and then posted " + what);
    } else if (access->completed > vouched) {
      court.breach("FEN-2", named,
                   fmt::format("the server answered clean to a fence for its token before {} had completed", what));
    } else if (!access->succeeded()) {
      court.breach("FEN-3", named,
                   fmt::format("{} had failed ({}), yet the server answered clean to a fence for its token", what,
                               access->refusal));
    }
  }
}

// Whether the trace shows that the request had nothing running or failed when the fence was sent.
bool was_settled(const Court& court, const Control& fence, const View& named) {
  if (named.x.sent > fence.view.x.answered) return true;
  if (named.x.answered > fence.view.x.sent) return false;
  const auto& facts = court.facts;
  if (named.reading && named.reading->is_queue && named.ok()) {
    const Control* close = court.served.closing(named);
    const auto ended = [&](const Access* access) {
      return access->succeeded() && access->completed < fence.view.x.sent;
    };
    return close != nullptr && close->view.x.answered < fence.view.x.sent && facts.trace.has_access_log &&
           std::ranges::all_of(named.accesses, ended);
  }
  return facts.trace.has_access_log ? std::ranges::all_of(named.accesses, &Access::succeeded)
                                    : named.was_served() || named.outcome == Outcome::refused;
}

void check_fence(Court& court, const Sessions& served, const Control& fence) {
  if (fence.view.x.problem) court.breach("FEN-4", fence.view, "Fence: " + *fence.view.x.problem);
  const std::vector<const View*> named = named_by(served, fence);
  if (fence.is_clean()) {
    for (const View* view : named) check_clean(court, fence, *view);
    return;
  }
  if (fence.answer.body.AsFenced() == nullptr) return;
  const bool forgotten = std::ranges::any_of(fence.request.body.AsFence()->sequences, [&](std::uint64_t number) {
    return may_be_below_floor(served, fence.session(), number, fence.view.x.answered);
  });
  if (!forgotten && std::ranges::all_of(named, [&](auto* view) { return was_settled(court, fence, *view); })) {
    court.breach("FEN-6", fence.view,
                 "every named token was settled, yet the server answered with " + fence.answer_in_words());
  }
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

void check_bystander(Court& court, const Sessions& served, const View& view, const wire::Token& token) {
  const auto any_fence = [&](const auto& test) {
    return std::ranges::any_of(served.controls, [&](const Control& c) {
      return c.request.body.AsFence() && c.is_authentic() && c.view.x.sent < view.x.answered && test(c);
    });
  };
  if (!view.x.response || any_fence([&](const Control& c) { return c.names(token); })) return;
  const auto code = typed_error_of(view);
  const bool broke = (code == ErrorCode::connection_lost && !view.accesses.empty()) || view.outcome == Outcome::failed;
  if (code == ErrorCode::fenced || (broke && any_fence([&](const Control& c) { return c.view.races(view); }) &&
                                    !has_other_cause(court.facts, served, token.session))) {
    court.breach(
        "FEN-5", view,
        fmt::format("no fence named token {}, yet the server answered with {}", token.sequence, typed_answer(view)));
  }
}

}  // namespace

void check_fences(Court& court, const Sessions& served) {
  for (const Control& control : served.controls) {
    if (control.request.body.AsFence() != nullptr && control.is_authentic()) check_fence(court, served, control);
  }
  for (const View* view : served.offers) {
    if (const wire::Token* token = ow1_of(*view)) check_bystander(court, served, *view, *token);
  }
}

}  // namespace objwire::judge
