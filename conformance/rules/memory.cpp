// The rules of spec/memory.md: when a client's window is open, and when it is closed.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

using WindowState = LateAccess::Window;

std::optional<std::string> why_unreachable(const Model& model, const View& served) {
  for (const Access* access : served.accesses) {
    if (access->status && !access->succeeded() && served.x.window->offset_of(access->remote)) {
      return fmt::format("{} failed: {}", describe(*access, *served.x.window), access->refusal);
    }
  }
  if (own_server_could_not_transfer(model, served)) return "the transfer to its window failed";
  return std::nullopt;
}

// After any trouble a client may revoke windows, its neighbours' included.
bool is_calm(const Model& model) {
  const auto is_disturbed = [](const trace::Exchange& exchange) { return exchange.disturbed; };
  const auto is_troubled = [](const trace::Call& call) { return call.cut_off || call.link_down; };
  return model.trace.probes.empty() && std::ranges::none_of(model.trace.asked, is_disturbed) &&
         std::ranges::none_of(model.trace.calls, is_troubled);
}

// A standing registration is the caller's own choice, with whatever extent and permissions it has.
bool probes_own_grant(const LateAccess& access) {
  return access.window == WindowState::in_use && !access.by_server && !access.call->call.standing;
}

}  // namespace

static Ruling check_reg_1(const Model& model, const View& request) {
  if (!request.has_token() || !request.x.response || model.facts.call_of(request) == nullptr || !is_calm(model))
    return no_occasion();
  for (const View* served : as_served(model.facts, request)) {
    if (const auto why = why_unreachable(model, *served))
      return broken("{}", *why).shown_at(served->x.answered).as_symptom().unless_server_at_fault();
  }
  return held_if(request.by_rdma());
}
const Checker REG_1({.needs = calls}, check_reg_1);

static void check_reg_2(const Model& model, Rulings& out) {
  for (const LateAccess& access : model.late_accesses) {
    if (!probes_own_grant(access) || !access.outside) continue;
    const Ruling harmless = access.landed ? inconclusive() : held();
    out.add(*access.call, access.harm
                              ? broken("a {} just outside the window {}", access.write ? "write" : "read", *access.harm)
                                    .shown_at(access.at)
                              : harmless);
  }
}
const Checker REG_2({.needs = calls}, check_reg_2);

static void check_reg_3(const Model& model, Rulings& out) {
  for (const LateAccess& access : model.late_accesses) {
    if (!probes_own_grant(access) || access.outside || access.write == access.request->s3.is_get()) continue;
    const Ruling breach =
        broken("a {} under its token {}", access.write ? "write" : "read", access.harm.value_or("succeeded"))
            .shown_at(access.at);
    out.add(*access.call, access.landed ? breach : held());
  }
}
const Checker REG_3({.needs = calls}, check_reg_3);

static void check_reg_4(const Model& model, Rulings& out) {
  add_late_accesses(model, out, [](const LateAccess& access) { return access.window == WindowState::deregistered; });
}
const Checker REG_4({.needs = calls}, check_reg_4);

// The emulated NIC pins no pages, so the bytes arrive all the same. Its log shows which registration they went through.
static Ruling check_reg_5(const Model& model, const CallView& call) {
  if (!call.call.remapped) return no_occasion();
  for (const View* request : call.transfers) {
    for (const View* served : as_served(model.facts, *request)) {
      for (const Access* access : served->accesses) {
        const auto is_stale = [&](const trace::Registration& one) {
          return one.of_callers_memory && one.region.rkey == access->remote.rkey &&
                 one.registered < *call.call.remapped && access->landed < one.revoked;
        };
        if (access->moved == 0 || std::ranges::none_of(model.trace.registrations, is_stale)) continue;
        return broken(
                   "its token named a registration from before the buffer's pages were replaced, so a card would "
                   "have moved the old pages' bytes")
            .shown_at(*call.call.remapped)
            .shown_by(access);
      }
    }
  }
  return held_if(std::ranges::any_of(call.transfers, &View::by_rdma));
}
const Checker REG_5({.needs = calls | access_log}, check_reg_5);

static void check_inv_1(const Model& model, Rulings& out) {
  add_late_accesses(model, out,
                    [](const LateAccess& access) { return access.window == WindowState::in_doubt && access.write; });
}
const Checker INV_1({.needs = calls}, check_inv_1);

static void check_inv_2(const Model& model, Rulings& out) {
  add_late_accesses(model, out,
                    [](const LateAccess& access) { return access.window == WindowState::in_doubt && !access.write; });
}
const Checker INV_2({.needs = calls}, check_inv_2);

// Only a later call can bring a token back to life.
static void check_inv_3(const Model& model, Rulings& out) {
  add_late_accesses(model, out, [&](const LateAccess& access) {
    const auto came_between = [&](const trace::Call& other) {
      return access.call->call.ended < other.began && other.began < access.at;
    };
    return access.window == WindowState::revoked &&
           (access.harm || std::ranges::any_of(model.trace.calls, came_between));
  });
}
const Checker INV_3({.needs = calls}, check_inv_3);

static void check_inv_4(const Model& model, Rulings& out) {
  add_late_accesses(model, out, [](const LateAccess& access) { return access.window == WindowState::finished; });
}
const Checker INV_4({.needs = calls}, check_inv_4);

}  // namespace objwire::judge
