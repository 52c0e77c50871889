// The rules of spec/multipath.md: hosts with several devices.
#include "rules/common.hpp"

namespace objwire::judge {

static Ruling check_path_1(const Model& model, const View& request) {
  return request.x.window && request.x.window->other_device ? must_serve(model, request) : no_occasion();
}
const Checker PATH_1({.needs = plain_request, .yields_to = {&TOK_3, &PATH_2, &AUTH_5, &SUM_2, &CON_2}}, check_path_1);

static Ruling check_path_2(const Model& model, const View& request) {
  if (!request.x.window || !request.x.window->other_family) return no_occasion();
  return either(must_serve(model, request), held_if(request.outcome == Outcome::declined));
}
const Checker PATH_2({.needs = plain_request, .yields_to = {&TOK_3}}, check_path_2);

static Ruling check_path_3(const Model& model, const CallView& call) {
  if (!offers_failover_from_dead_link(model, call) || (!call.is_get() && !call.is_put())) return no_occasion();
  if (std::ranges::any_of(call.requests, [](const View* request) { return request->x.disturbed; }))
    return no_occasion();
  if (!call.call.completed())
    return is_feasible(model, call) ? must_complete(call, "one of its links was up, yet") : no_occasion();
  if (std::ranges::any_of(call.transfers, &View::is_consistent_success)) return held();
  const bool used_http = std::ranges::any_of(call.transfers, [](const View* request) { return is_in_band(*request); });
  if (!used_http || std::ranges::count(call.transfers, Outcome::declined, &View::outcome) > 0) return no_occasion();
  return broken("it fell back to HTTP while one of its links was up").unless_server_at_fault();
}
const Checker PATH_3({.needs = calls | stored_object}, check_path_3);

static void check_path_4(const Model& model, Rulings& out) {
  std::map<std::pair<std::uint16_t, wire::Gid>, std::set<const CallView*>> failures;
  std::size_t calls_while_down = 0;
  for (const CallView& call : model.facts.calls) {
    if (!call.call.link_down || call.call.dc_fails || call.call.link_declined) continue;
    out.add(call, held_if(++calls_while_down > occasional_trials));
    for (const View* request : call.transfers) {
      if (request->outcome != Outcome::failed || request->x.disturbed || !request->token.token ||
          !request->token.token->dc)
        continue;
      auto& failed = failures[{request->token.token->dc->lid, request->token.token->dc->gid}];
      failed.insert(&call);
      if (failed.size() > occasional_trials)
        out.add(call, broken("{} calls tried the same dead path", failed.size()).shown_at(request->x.sent));
    }
  }
}
const Checker PATH_4({.needs = calls}, check_path_4);

// A server that serves no token at all may decline this one too.
static Ruling check_path_5(const Model& model, const View& request) {
  if (!request.x.window || !request.x.window->unreachable || !request.offers_transfer()) return no_occasion();
  const auto is_served_alike = [&](const View& other) {
    return other.by_rdma() && other.s3.is_get() == request.s3.is_get();
  };
  if (request.outcome != Outcome::declined || std::ranges::none_of(model.facts.served, is_served_alike))
    return held_if(request.outcome == Outcome::failed);
  return broken("no port has the token's address, and the server answered with {}", request.answer())
      .shown_at(request.x.answered);
}
const Checker PATH_5({.needs = whole_case}, check_path_5);

static void check_path_6(const Model& model, Rulings& out) {
  bool met_decline = false;
  std::size_t calls_without_rdma = 0;
  for (const CallView& call : model.facts.calls) {
    if (!call.call.link_declined || !offers_failover_from_dead_link(model, call)) continue;
    met_decline = met_decline || std::ranges::count(call.transfers, Outcome::declined, &View::outcome) > 0;
    if (!met_decline) continue;
    if (std::ranges::any_of(call.transfers, &View::by_rdma)) return out.add(call, held());
    if (++calls_without_rdma > occasional_trials)
      return out.add(call, broken("{} calls in a row tried no path but the one that was declined", calls_without_rdma));
  }
}
const Checker PATH_6({.needs = calls}, check_path_6);

}  // namespace objwire::judge
