// The rules of spec/concurrency.md: transfers that run at once.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

// With more token requests than this in a case, a refusal is taken to come from the load.
constexpr std::ptrdiff_t crowd = 8;

bool races_a_token_request(const Model& model, const View& request) {
  return std::ranges::any_of(model.facts.served,
                             [&](const View& other) { return other.has_token() && other.races(request); });
}

// A request that the suite only delayed, and whose window was closed when its transfer came, failed by the client's
// doing.
bool found_window_closed(const Model& model, const View& request) {
  static constexpr unsigned remote_access_error = 10;
  return std::ranges::any_of(as_served(model.facts, request), [&](const View* served) {
    // Without the NIC's controls the suite fails no transfer, so its own server's word is enough.
    if (!model.has(nic_faults)) return own_server_could_not_transfer(model, *served);
    return std::ranges::any_of(served->accesses,
                               [](const Access* access) { return access->status == remote_access_error; });
  });
}

}  // namespace

static Ruling check_con_1(const Model& model, const View& request) {
  if (!request.offers_transfer()) return no_occasion();
  const Delivery* delivery = lookup(model.deliveries, request);
  const Damage* damage = lookup(model.storage.damaged, request);
  const Ruling ruling = request.s3.is_get() ? must_deliver(model, request) : must_leave_right_object(model, request);
  if (ruling.state == RuleState::broken) {
    const bool stored_foreign =
        damage != nullptr && damage->read->ok() &&
        model.history.origin(damage->read->x.response->body, damage->expected, request.s3.key, false) != nullptr;
    return stored_foreign || (delivery != nullptr && delivery->foreign) ? ruling : no_occasion();
  }
  const auto is_another_transfer = [&](const View& other) { return other.by_rdma() && other.s3.key != request.s3.key; };
  return request.by_rdma() && std::ranges::any_of(model.facts.served, is_another_transfer) ? ruling : no_occasion();
}
const Checker CON_1({.needs = stored_object, .yields_to = {&ERR_4, &DEC_2}}, check_con_1);

static Ruling check_con_2(const Model& model, const View& request) {
  const auto failed_earlier = [&](const View& other) {
    return &other != &request && is_spoiled(other) && other.x.sent < request.x.answered;
  };
  return std::ranges::any_of(model.facts.served, failed_earlier) ? must_serve(model, request) : no_occasion();
}
const Checker CON_2({.needs = plain_request, .yields_to = {&TOK_3, &PATH_2, &AUTH_5, &SUM_2}}, check_con_2);

static Ruling check_con_3(const Model& model, const View& request) {
  // To such a server every request is a plain one.
  if (model.trace.server_ignores_tokens) return no_occasion();
  const bool is_plain_fault = model.trace.plain_faults.mixes_versions;
  if (request.s3.operation == Operation::put_object) {
    const Damage* damage = lookup(model.storage.damaged, request);
    const trace::Stamp until = damage != nullptr ? damage->read->x.answered : request.x.answered;
    if (!request.has_token() || !request.ok() ||
        !model.history.contended(request.s3.key, request.x.sent, until, &request))
      return no_occasion();
    return must_leave_right_object(model, request).also_plain(is_plain_fault);
  }
  if (!model.history.contended(request.s3.key, request.x.sent, request.x.answered)) return no_occasion();
  const auto was_wrong_already = [&](const View* read) {
    return read->s3.key == request.s3.key && read->x.answered < request.x.sent &&
           !model.history.contended(read->s3.key, read->x.sent, read->x.answered);
  };
  if (std::ranges::any_of(model.storage.wrong_reads, was_wrong_already)) return no_occasion();
  return either(must_deliver(model, request), must_have_its_etag(model, request)).also_plain(is_plain_fault);
}
const Checker CON_3({.needs = stored_object, .needs_to_hold = nic_faults, .yields_to = {&ERR_4, &DEC_2, &CON_1}},
                    check_con_3);

static Ruling check_con_4(const Model& model, const View& request) {
  const auto version_of = [&](const View& get) -> const Version* {
    const Delivery* delivery = lookup(model.deliveries, get);
    return delivery != nullptr && delivery->identified && !get.s3.query.contains("versionId")
               ? delivery->selection.version
               : nullptr;
  };
  const Version* own = model.declares("linearizable") ? version_of(request) : nullptr;
  if (own == nullptr) return no_occasion();
  bool follows_another = false;
  for (const View& earlier : model.facts.served) {
    const Version* other = earlier.x.answered < request.x.sent ? version_of(earlier) : nullptr;
    if (other == nullptr || other->key != own->key) continue;
    follows_another = true;
    if (own->ended() >= other->begun()) continue;
    return broken("it was given an older version than a GET that had ended before it began")
        .shown_at(earlier.x.answered)
        .shown_at(request.x.answered)
        .as_symptom();
  }
  return held_if(follows_another && model.history.contended(request.s3.key, request.x.sent, request.x.answered));
}
const Checker CON_4({.needs = stored_object, .needs_to_hold = nic_faults}, check_con_4);

static Ruling check_con_5(const Model& model, const View& request) {
  if (std::ranges::count_if(model.facts.served, &View::has_token) <= crowd || !races_a_token_request(model, request))
    return no_occasion();
  return either(must_serve(model, request), held_if(request.has_token() && request.outcome == Outcome::busy));
}
const Checker CON_5({.needs = plain_request,
                     .needs_to_hold = nic_faults,
                     .yields_to = {&TOK_3, &PATH_2, &AUTH_5, &SUM_2, &CON_2, &PATH_1}},
                    check_con_5);

static Ruling check_con_6(const Model& model, const CallView& call) {
  if (call.call.link_down || !had_troubled_neighbour(model, call) || !is_feasible(model, call)) return no_occasion();
  const auto is_own_trouble = [&](const View* request) {
    return was_declined(*request) || (request->x.disturbed && !found_window_closed(model, *request));
  };
  if (!call.call.completed() && std::ranges::any_of(call.requests, is_own_trouble)) return no_occasion();
  return must_complete(call, "only another call met a fault, yet");
}
const Checker CON_6({.needs = calls | stored_object}, check_con_6);

}  // namespace objwire::judge
