#include "model/parity.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "wire/digest.hpp"

namespace objwire::judge {
namespace {

bool is_serviceable(const Model& model, const View& view) {
  if (!view.x.window || is_spoiled(view) || view.window_size() == 0 || view.x.signing != Signing::valid) return false;
  if (!view.x.request.body.empty() || view.asked_with("transfer-encoding")) return false;
  if (view.s3.is_get() && view.twin->x.response->body.size() > view.window_size()) return false;
  // The fabric was not working for a server that gave up on an operation which the runner was holding.
  const auto was_held = [&](auto* access) {
    return access->landed != trace::never && access->landed > view.x.answered;
  };
  if (std::ranges::any_of(view.accesses, was_held)) return false;
  if (!model.facts.trace.judge_client) return true;
  // A client's window is usable if no access to it failed; without a log, nothing shows whose fault a 5xx is.
  if (!model.facts.trace.has_access_log) return view.outcome == Outcome::refused;
  return std::ranges::all_of(view.accesses, &Access::succeeded);
}

}  // namespace

const View* comparable_twin(const Model& model, const View& request) {
  const View* twin = request.twin;
  if (twin == nullptr || !request.x.response || !twin->x.response) return nullptr;
  // A write in between can make the two differ, though it cannot excuse a 5xx.
  const bool may_differ = !request.s3.is_put() && request.outcome != Outcome::failed &&
                          model.history.contended(request.s3.key, request.x.sent, twin->x.answered, twin);
  return may_differ ? nullptr : twin;
}

const View* transfer_twin(const Model& model, const View& request) {
  if (!request.s3.is_transfer() || !request.token.token || request.token.kind == TokenKind::upper_case) return nullptr;
  return model.trace.server_ignores_tokens || typed_error_of(request) ? nullptr : comparable_twin(model, request);
}

std::string contrast(const View& request) {
  return fmt::format("the server answered with {}; without the token it answers {}", request.answer(),
                     wire::describe_status(*request.twin->x.response));
}

bool was_turned_away(const View& request) {
  return request.outcome == Outcome::refused || request.outcome == Outcome::failed;
}

bool is_spoiled(const View& request) { return request.x.window && (request.x.disturbed || !request.x.window->usable); }

bool was_wrongly_refused(const Model& model, const View& request) {
  const View* twin = transfer_twin(model, request);
  return twin != nullptr && twin->ok() && was_turned_away(request) && is_serviceable(model, request);
}

bool has_checksum(const View& request) {
  return std::ranges::any_of(wire::checksum_kinds,
                             [&](const auto& kind) { return checksum_of(request, kind.header).has_value(); });
}

}  // namespace objwire::judge
