#include "model/lifetime.hpp"

#include <algorithm>

#include "model/model.hpp"

namespace objwire::judge {
namespace {

using WindowState = LateAccess::Window;

// A response that came after the call had returned told the client nothing.
bool is_left_open(const Model& model, const CallView& call, const View& request, trace::Stamp when) {
  const bool answered = request.x.answered < call.call.ended;
  const wire::Token* token = ow1_of(request);
  if (token == nullptr) return !answered || request.is_in_doubt();
  const Control* fence = model.asked.clean_fence(*token);
  return !(answered && request.is_consistent_success()) && (fence == nullptr || fence->view.x.answered >= when);
}

// Whether a later attempt has put its bytes in the buffer, which this request, served late, could replace with those of
// another version.
bool is_overtaken(const Model& model, const CallView& call, const View& request, trace::Stamp when) {
  const bool names_version = request.asked_with("if-match") || request.s3.query.contains("versionId");
  if (!call.is_get() || !call.call.completed() || names_version) return false;
  return std::ranges::any_of(relied_on(call), [&](const View* later) {
    const auto was_served = [&](const View* served) { return served->by_rdma() && served->x.answered < when; };
    return later->x.sent > request.x.sent && later->asked_with("range") == request.asked_with("range") &&
           std::ranges::any_of(as_served(model.facts, *later), was_served);
  });
}

WindowState state_of(const Model& model, const CallView& call, const View& request, bool write, trace::Stamp when) {
  const auto ended_registration = [&](const CallView& other) {
    return other.call.kind == trace::Call::Kind::deregister_buffer && other.call.completed() &&
           call.call.began < other.call.began && other.call.ended < when;
  };
  if (call.call.standing && std::ranges::any_of(model.facts.calls, ended_registration))
    return WindowState::deregistered;
  const bool returned = call.call.ended <= when;
  if (!is_left_open(model, call, request, when))
    return returned && !call.call.standing ? WindowState::finished : WindowState::in_use;
  if (!returned && !(write && is_overtaken(model, call, request, when))) return WindowState::in_use;
  const bool was_closed = std::ranges::any_of(model.trace.probes, [&](const trace::Probe& probe) {
    return &model.facts.asked.at(probe.exchange) == &request && probe.write == write && !probe.succeeded &&
           call.call.ended < probe.at && probe.at < when;
  });
  if (was_closed) return WindowState::revoked;
  return ow1_of(request) != nullptr ? WindowState::unreleased : WindowState::in_doubt;
}

std::optional<LateAccess> late_transfer(const Model& model, const CallView& call, const View& asked,
                                        const View& served) {
  const trace::Call& record = call.call;
  LateAccess late{.call = &call, .request = &asked, .at = served.x.answered, .write = call.is_get(), .by_server = true};
  if (call.is_get() && record.at_end && *record.at_end != record.refill)
    late.harm = "changed the refilled buffer: " + describe_difference(*record.at_end, record.refill);
  bool arrived_late = false;
  for (const Access* access : served.accesses) {
    if (access->landed < record.ended || access->landed == trace::never) continue;
    // A card reuses rkeys, so an access beside the window can be one under a later token.
    if (!served.x.window->offset_of({access->remote.address, 1, access->remote.rkey})) continue;
    arrived_late = true;
    if (access->moved == 0) continue;
    late.landed = true;
    late.at = access->landed;
    if (!access->write && carried(*access, *served.x.window, record.refill) == true)
      late.harm = "read the refilled buffer";
  }
  if (call.is_put() && record.audit) {
    const auto& stored = model.facts.served.at(*record.audit).x.response;
    if (stored && stored->ok() && !record.refill.empty() && stored->body == record.refill)
      late.harm = "stored the refilled buffer";
  }
  if (!late.harm && !arrived_late) return std::nullopt;
  late.window = state_of(model, call, asked, late.write, late.at);
  return late;
}

}  // namespace

std::vector<LateAccess> find_late_accesses(const Model& model) {
  std::vector<LateAccess> found;
  for (const trace::Probe& probe : model.trace.probes) {
    const View& request = model.facts.asked.at(probe.exchange);
    const CallView* call = model.facts.call_of(request);
    if (call == nullptr) continue;
    found.push_back({call, &request, state_of(model, *call, request, probe.write, probe.at), probe.at, probe.write,
                     probe.outside, false, probe.succeeded, probe.harm});
  }
  for (const CallView& call : model.facts.calls) {
    for (const View* asked : call.transfers) {
      if (!asked->has_token()) continue;
      for (const View* served : as_served(model.facts, *asked)) {
        if (auto late = late_transfer(model, call, *asked, *served)) found.push_back(std::move(*late));
      }
    }
  }
  return found;
}

}  // namespace objwire::judge
