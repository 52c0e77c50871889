// The rules of spec/multipath.md: hosts with several devices.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

// A client may try a failed path again now and then.
constexpr std::size_t occasional_trials = 3;

}  // namespace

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
  std::map<wire::Gid, std::set<const CallView*>> failures;
  std::size_t calls_while_down = 0;
  for (const CallView& call : model.facts.calls) {
    if (!call.call.link_down) continue;
    out.add(call, held_if(++calls_while_down > occasional_trials));
    for (const View* request : call.transfers) {
      if (request->outcome != Outcome::failed || request->x.disturbed || !request->token.token ||
          !request->token.token->dc)
        continue;
      auto& failed = failures[request->token.token->dc->gid];
      failed.insert(&call);
      if (failed.size() > occasional_trials)
        out.add(call, broken("{} calls tried the same dead path", failed.size()).shown_at(request->x.sent));
    }
  }
}
const Checker PATH_4({.needs = calls}, check_path_4);

}  // namespace objwire::judge
