// The rules of spec/ordering.md: the order of a server's operations and its response.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

bool is_ordered(const View& request) {
  return request.x.window && request.x.response && request.s3.operation != Operation::control;
}

// Whether the response gives the window back to the client.
bool gives_window_back(const View& request) { return request.ok() || request.outcome == Outcome::declined; }

// A flushed operation counts only if it was seen to land afterwards.
bool may_yet_land(const Access& access) {
  const bool was_sent = access.landed != trace::never && access.landed > access.completed;
  return access.ran_out_of_retries() || (!access.succeeded() && was_sent && access.moved > 0);
}

// Without a log, the window itself shows a write after the response. If it changes bytes that were still untouched at
// the response, it is taken to have been on its way then, and otherwise to have been posted later.
Ruling late_change(const Model& model, const View& request, bool on_its_way) {
  const trace::Window& window = *request.x.window;
  if (model.has(access_log) || !window.refill || !window.at_end) return no_occasion();
  const auto at = first_difference(*window.refill, *window.at_end);
  if (!at) return request.by_rdma() ? no_evidence() : no_occasion();
  const bool was_missing = request.by_rdma() && window.at_answer->slice(*at, 8) == window.before->slice(*at, 8);
  if (was_missing != on_its_way) return no_occasion();
  return broken("the window changed after the response: {}", describe_difference(*window.at_end, *window.refill));
}

}  // namespace

static Ruling check_ord_1(const Model& model, const View& request) {
  if (!is_ordered(request) || !gives_window_back(request)) return no_occasion();
  for (const Access* access : request.accesses) {
    if (access->posted > request.x.answered || access->completed <= request.x.answered) continue;
    return broken("the server answered with {} before {} had completed", request.answer(),
                  describe(*access, *request.x.window))
        .shown_by(access)
        .shown_at(request.x.answered);
  }
  return either(held_if(!request.accesses.empty()), late_change(model, request, true));
}
const Checker ORD_1({.needs = memory}, check_ord_1);

static Ruling check_ord_2(const Model& model, const View& request) {
  if (!is_ordered(request)) return no_occasion();
  for (const Access* access : request.accesses) {
    if (access->posted <= request.x.answered) continue;
    return broken("the server answered with {}, and then posted {}", request.answer(),
                  describe(*access, *request.x.window))
        .shown_at(request.x.answered)
        .shown_by(access);
  }
  return either(held_if(!request.accesses.empty()), late_change(model, request, false));
}
const Checker ORD_2({.needs = memory}, check_ord_2);

static Ruling check_ord_3(const Model& model, const View& request) {
  const unsigned status = request.status();
  const bool promises_no_access =
      status == 403 || status == 404 || (request.s3.is_get() && (status == 304 || status == 412 || status == 416));
  if (!request.has_token() || !promises_no_access || request.prohibition() != Prohibition::none) return no_occasion();
  const auto touch = request.touch();
  if (!touch) return model.has(access_log) || request.s3.is_get() ? held() : no_evidence();
  return broken("the server answered with status {}, yet it {}", status, *touch)
      .shown_by(request.accesses.empty() ? nullptr : request.accesses.front());
}
const Checker ORD_3({.needs = memory, .needs_to_hold = access_log}, check_ord_3);

static Ruling check_ord_4(const Model&, const View& request) {
  if (!is_ordered(request) || !request.s3.is_get()) return no_occasion();
  const auto found = std::ranges::find_if(request.accesses, [&](const Access* access) {
    return access->write && access->completed <= request.x.answered && may_yet_land(*access);
  });
  if (found == request.accesses.end()) return no_occasion();
  if (!gives_window_back(request)) return held();
  return broken("{} timed out or was flushed, yet the server answered with {}", describe(**found, *request.x.window),
                request.answer())
      .shown_at((*found)->completed)
      .shown_at(request.x.answered);
}
const Checker ORD_4({.needs = access_log}, check_ord_4);

}  // namespace objwire::judge
