// The steps of a server's case that only the extensions have.
#include "bindings/cuobject/reply.hpp"
#include "bindings/ow1/control.hpp"
#include "steps/server_case.hpp"

namespace objwire::run {

void ServerCase::name_outcomes(PendingRequest& flight, const std::optional<trace::Response>& response) {
  const vector::Step& step = *flight.step;
  const wire::Outcome outcome = wire::outcome_of(response);
  const bool ordinary = outcome == wire::Outcome::ignored && (step.plain || step.verb == vector::Step::Verb::request);
  flight.outcomes.emplace(ordinary ? "ok" : name(outcome));
  if (const auto code = response ? wire::typed_error_of(*response) : std::nullopt)
    flight.outcomes.insert(wire::error_name(*code));
}

void ServerCase::resend(PendingRequest& flight) {
  const vector::Step& step = *flight.step;
  Progress first;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [other, progress] : progress_) {
      if (other->step->label == step.extension.resend) first = progress;
    }
  }
  if (!first.exchange || first.window == nullptr) throw io::Error("the vector resends a request that had no token");
  const trace::Exchange original = upstream_.recorded(*first.exchange);
  trace::Exchange copy{.step = step.label, .request = original.request, .signing = original.signing};
  copy.window = {.segments = original.window->segments,
                 .target = original.window->target,
                 .usable = original.window->usable,
                 .before = original.window->before};

  // Once the first copy has ended, the window is put to other use. Until then it is still that copy's.
  OwnWindow* window = original.window->at_answer ? first.window : nullptr;
  if (window != nullptr) {
    close_window(*window);
    const std::uint64_t size = window->buffer.watched();
    window->buffer.fill(
        copy.window->before.emplace(step.verb == vector::Step::Verb::put ? fresh_payload(size) : fresh_poison(size)));
  }
  const std::size_t index = upstream_.open(copy);
  const auto response = transmit(flight, index, window);
  if (step.is_reading()) return flight.outcomes.merge(reading_outcomes(index));
  name_outcomes(flight, response);
  if (response) follow_up(flight, index, *copy.window->before);
}

}  // namespace objwire::run
