// The steps of a server's case that make batches and queues.
#include <algorithm>

#include "bindings/ow1/reads.hpp"
#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

using vector::NicFault;
using vector::Step;
using Verb = Step::Verb;

constexpr std::uint32_t usual_lifetime_ms = 300'000;
constexpr std::uint32_t most_queues = 64;

bool breaks(const Step& step) {
  return step.nic && (step.nic->action == NicFault::Action::cut || step.nic->action == NicFault::Action::fail);
}

}  // namespace

void ServerCase::fly_reading(PendingRequest& flight) {
  const Step& step = *flight.step;
  const bool again = !step.extension.resend.empty();
  if (step.verb == Verb::batch) return again ? resend(flight) : send_batch(flight);
  if (step.verb == Verb::read) return read_queue(flight);
  if (step.verb == Verb::close) return flight.outcomes.merge(close_queue(queue_called(step.target), step.label));
  if (again) return reopen_queue(flight);
  if (step.reading.full) {
    const std::uint32_t count = sessions_.max_queues(step);
    if (count > most_queues) throw Skip("the server allows more queues than the suite opens");
    Step filler = step;
    filler.label = "set-up";
    filler.reading.reads.clear();
    filler.window.size = 4096;

    for (std::uint32_t made = 0; made < count; ++made) {
      if (!open_queue(flight, filler).contains("opened")) throw Skip("the server did not open max_queues queues", true);
    }
    // The last of them takes the step's label, so that a later step can close it.
    const std::lock_guard lock(mutex_);
    named_queues_[step.label] = queues_.empty() ? nullptr : queues_.back().get();
  }
  flight.outcomes.merge(open_queue(flight, step));
}

OwnWindow& ServerCase::lay_window(const Step& step, std::uint64_t size, trace::Exchange& exchange,
                                  SessionChannel::Minted& token) {
  const vector::WindowSpec& spec = step.window;
  const trace::Content before = fresh_poison(size);
  std::unique_lock lock(mutex_);
  OwnWindow& window = windows_.make(spec, device_for(spec), false, size, size, fresh_poison(Buffer::guard_size));
  lock.unlock();
  window.buffer.fill(before);
  const std::vector<trace::Segment> segments = window.split(spec.segments, device_for(spec));
  token = sessions_.mint(segments, step);
  exchange.window = {.segments = segments,
                     .target = token.target,
                     .usable = spec.flaw == vector::WindowSpec::Flaw::none,
                     .before = before};
  exchange.disturbed = breaks(step);
  return window;
}

std::size_t ServerCase::record_request(trace::Exchange exchange, const control::BodyUnion& message, const Step& step,
                                       const SessionChannel::Minted& token) {
  const vector::Wording& wording = step.reading.message;
  const bool edited = wording.patch != "{}" || wording.later_fields;
  exchange.step = step.label;
  exchange.signing = step.signing;
  exchange.request = wire::control_request(
      edited ? wire::message_from_json(wording.message(wire::to_json(message)), wording.later_fields)
             : wire::encode_message(message),
      token.welcome->instance);
  upstream_.sign(exchange.request, step.signing);
  return upstream_.open(std::move(exchange));
}

std::set<std::string> ServerCase::reading_outcomes(std::size_t index) {
  upstream_.look_up(index);
  const auto response = upstream_.recorded(index).response;
  const control::BodyUnion answer = response ? wire::answer_of(*response).body : control::BodyUnion();
  const auto* done = answer.AsBatchDone();
  const auto* opened = answer.AsQueueOpened();
  if (done == nullptr && opened == nullptr) {
    std::set<std::string> outcomes = outcomes_of(response);
    if (outcomes.contains("other") || outcomes.contains("connection-lost")) outcomes.insert("failed");
    return outcomes;
  }
  // A server whose storage fails breaks no rule, and shows nothing.
  const auto is_trouble = [](const auto& state) { return wire::is_passing_status(state->status); };
  if (std::ranges::any_of(done != nullptr ? done->objects : opened->objects, is_trouble) ||
      (done != nullptr && std::ranges::count(done->statuses, wire::ReadStatus::failed) > 0)) {
    return {"busy"};
  }
  return {done != nullptr ? "rdma" : "opened"};
}

void ServerCase::send_batch(PendingRequest& flight) {
  const Step& step = *flight.step;
  const auto objects = objects_of(step);
  const auto reads = reads_of(flight, objects);
  trace::Exchange exchange;
  SessionChannel::Minted token;
  OwnWindow& window = lay_window(step, window_size(step, reads), exchange, token);
  if (step.nic) arm(flight, *exchange.window, window.buffer.size());

  control::ReadBatchT batch;
  batch.session = token.welcome->session;
  batch.token = token.text;
  batch.objects = wire::to_message(objects);
  for (const trace::Read& read : reads) batch.reads.push_back(wire::to_message(read));
  const std::size_t index = record_request(std::move(exchange), wire::make_body(std::move(batch)), step, token);
  transmit(flight, index, &window);
  flight.outcomes.merge(reading_outcomes(index));
}

std::set<std::string> ServerCase::open_queue(PendingRequest& flight, const Step& step) {
  trace::Exchange exchange;
  SessionChannel::Minted token;
  const auto objects = objects_of(step);
  OwnWindow& window = lay_window(step, window_size(step, {}), exchange, token);
  std::unique_ptr<Queue> made(
      new Queue{window,
                {lab_, device_for(step.window), step.reading.entries, window.buffer, *exchange.window->before},
                objects,
                token});
  Queue& queue = *made;
  exchange.ring = {.place = queue.ring.place(), .slots = step.reading.entries};
  if (step.nic) arm(flight, *exchange.window, window.buffer.size());
  if (step.nic || !exchange.window->usable) queue.ring.excuse();
  // The server may start before it answers.
  OwnRing::Job early{step.reading, step.reading.reads.empty() ? std::vector<trace::Read>() : reads_of(flight, objects)};
  queue.ring.start(early);

  control::OpenQueueT open;
  open.session = token.welcome->session;
  open.token = token.text;
  open.objects = wire::to_message(objects);
  open.ring = std::make_unique<control::RingT>(
      control::RingT{{}, queue.ring.place().address, queue.ring.place().rkey, step.reading.entries});
  open.lifetime_ms = static_cast<std::uint32_t>(step.reading.lifetime_ms.value_or(usual_lifetime_ms));
  queue.exchange = record_request(std::move(exchange), wire::make_body(std::move(open)), step, token);
  {
    const std::lock_guard lock(mutex_);
    queues_.push_back(std::move(made));
    if (!step.reading.full || step.label == "set-up") named_queues_[step.label] = &queue;
  }
  const auto response = transmit(flight, queue.exchange, nullptr);
  const control::BodyUnion answer = response ? wire::answer_of(*response).body : control::BodyUnion();
  const auto* opened = answer.AsQueueOpened();
  queue.ring.note_answer(opened != nullptr ? opened->lifetime_ms : 0);
  {
    const std::lock_guard lock(mutex_);
    queue.opened = opened != nullptr;
    queue.needs_closing = queue.opened || !response;
    progress_[&flight].window = &window;
  }
  std::set<std::string> outcomes = reading_outcomes(queue.exchange);
  if (opened == nullptr || early.reads.empty()) return outcomes;
  const std::string end = queue.ring.finish(early);
  return end == "rdma" ? outcomes : std::set{end};
}

void ServerCase::reopen_queue(PendingRequest& flight) {
  const Step& step = *flight.step;
  const trace::Exchange original = upstream_.recorded(queue_called(step.extension.resend).exchange);
  const std::size_t index = upstream_.open({.step = step.label,
                                            .request = original.request,
                                            .signing = original.signing,
                                            .window = original.window,
                                            .ring = original.ring});
  transmit(flight, index, nullptr);
  flight.outcomes.merge(reading_outcomes(index));
}

ServerCase::Queue& ServerCase::queue_called(const std::string& label) {
  const std::lock_guard lock(mutex_);
  if (named_queues_[label] == nullptr) throw io::Error("the vector names a step that offered no queue");
  return *named_queues_[label];
}

void ServerCase::read_queue(PendingRequest& flight) {
  const Step& step = *flight.step;
  Queue& queue = queue_called(step.target);
  {
    const std::lock_guard lock(mutex_);
    if (!queue.opened && !step.reading.brief) throw Skip("the server did not open the queue", true);
    progress_[&flight] = {nullptr, queue.exchange};
  }
  OwnRing::Job job{step.reading, reads_of(flight, queue.objects)};
  queue.ring.await(step.reading.after);
  if (step.nic) {
    queue.ring.excuse();
    arm(flight, *upstream_.recorded(queue.exchange).window, window_size({}, job.reads));
    if (breaks(step)) recorder_.with([&](trace::Trace& trace) { trace.served[queue.exchange].disturbed = true; });
  }
  queue.ring.start(job);
  if (breaks(step)) io::poll_until(io::after(lab_.scaled(5000)), [&] { return lab_.nic->has_caught(flight.trap); });
  flight.outcomes.insert(queue.ring.finish(job));
}

std::set<std::string> ServerCase::close_queue(Queue& queue, const std::string& label) {
  const control::WelcomeT& welcome = *queue.token.welcome;
  queue.ring.excuse();
  queue.needs_closing = false;
  const control::BodyUnion message = wire::make_body(control::CloseQueueT{{}, welcome.session, queue.token.sequence});
  const std::size_t index =
      upstream_.exchange(wire::control_request(wire::encode_message(message), welcome.instance), label);
  queue.ring.note_closed();
  return outcomes_of(upstream_.recorded(index).response);
}

void ServerCase::wind_down() {
  for (const auto& queue : queues_) {
    if (queue->needs_closing && close_queue(*queue, "").contains("lost")) return;
  }
}

void ServerCase::conclude_queues() {
  for (const auto& queue : queues_) {
    const trace::Ring ring = queue->ring.conclude();
    recorder_.with([&](trace::Trace& trace) {
      trace::Exchange& exchange = trace.served[queue->exchange];
      exchange.ring = ring;
      exchange.window->at_end = queue->window.buffer.snapshot({*exchange.window->before});
      exchange.window->guard_damage = queue->window.buffer.guard_damage();
    });
  }
}

}  // namespace objwire::run
