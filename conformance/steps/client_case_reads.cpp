// The steps of a client's or a pair's case that make batches and queues.
#include <fmt/format.h>

#include <algorithm>

#include "bindings/ow1/reads.hpp"
#include "model/facts.hpp"
#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

using trace::Call;
using vector::Step;
using Verb = Step::Verb;

std::vector<std::unique_ptr<adapter::ObjectT>> object_list(const std::vector<trace::ObjectName>& objects) {
  std::vector<std::unique_ptr<adapter::ObjectT>> list;
  for (const auto& [bucket, key, version_id, if_match] : objects)
    list.push_back(std::make_unique<adapter::ObjectT>(adapter::ObjectT{{}, bucket, key, version_id, if_match}));
  return list;
}

std::vector<std::unique_ptr<adapter::ReadT>> read_list(const std::vector<trace::Read>& reads, std::uint64_t size) {
  std::vector<std::unique_ptr<adapter::ReadT>> list;
  for (const trace::Read& read : reads) {
    if (!wire::has_destination(read, size)) throw io::Error("the vector gives an adapter a read outside its buffer");
    list.push_back(
        std::make_unique<adapter::ReadT>(adapter::ReadT{{}, read.object, read.offset, read.length, read.at}));
  }
  return list;
}

}  // namespace

void ClientCase::fly_reading(PendingRequest& flight) {
  const Step& step = *flight.step;
  if (step.verb == Verb::batch || step.verb == Verb::open) return offer_buffer(flight);
  std::unique_lock lock(mutex_);
  const auto queue =
      std::find_if(queues_.rbegin(), queues_.rend(), [&](Queue& one) { return one.step.label == step.target; });
  if (queue == queues_.rend()) throw Skip(fmt::format("\"{}\" opened no queue", step.target), true);
  Queue& found = *queue;
  lock.unlock();
  step.verb == Verb::read ? read_queue(flight, found) : name_reading_outcomes(flight, close_queue(found, &flight));
}

std::size_t ClientCase::call_through_proxy(const Call& call, adapter::CommandT command, bool deadline,
                                           PendingRequest* flight) {
  if (flight != nullptr) proxy_.enter(*flight);
  const std::size_t index = make_call(call, std::move(command), answer_limit(deadline), flight);
  if (flight != nullptr) proxy_.leave(*flight);
  recorder_.with([&](trace::Trace& trace) {
    auto& result = trace.calls[index].result;
    if (!trace.calls[index].completed() || result->delivered.size() == call.reads.size()) return;
    const std::size_t given = std::exchange(result, std::nullopt)->delivered.size();
    throw io::Error(fmt::format("the adapter gave {} values in \"delivered\" for {} reads", given, call.reads.size()));
  });
  return index;
}

void ClientCase::offer_buffer(PendingRequest& flight) {
  const Step& step = *flight.step;
  const bool batch = step.verb == Verb::batch;
  Call call{.step = step.label,
            .kind = batch ? Call::Kind::read_batch : Call::Kind::open_queue,
            .key = flight.key,
            .forbid_fallback = case_.vector->forbid_fallback,
            .cut_off = step.deadline,
            .objects = objects_of(step)};
  call.reads = reads_of(flight, call.objects);
  Step sized = step;
  sized.window.size = adjusted(window_size(step, call.reads));
  CallerBuffer& caller = buffer_for(sized, *sized.window.size);
  const Buffer& buffer = caller.buffer;
  buffer.fill(call.before = fresh_poison(buffer.size()));
  call.capacity = buffer.size();
  call.standing = caller.standing;

  adapter::CommandT command;
  const auto fill = [&](auto& asked) {
    asked.client = client();
    asked.objects = object_list(call.objects);
    asked.buffer = span(buffer.data(), buffer.size());
    asked.deadline_ms = deadline_ms(step.deadline);
  };
  if (batch) {
    fill(*(command.read_batch = std::make_unique<adapter::ReadBatchT>()));
    command.read_batch->reads = read_list(call.reads, buffer.size());
  } else {
    fill(*(command.open_queue = std::make_unique<adapter::OpenQueueT>()));
    command.open_queue->entries = step.reading.entries;
    command.open_queue->lifetime_ms = static_cast<std::uint32_t>(step.reading.lifetime_ms.value_or(0));
  }
  const std::size_t index = call_through_proxy(call, std::move(command), step.deadline, &flight);

  // A batch's buffer is the caller's again, and the caller puts it to other use at once.
  const trace::Content at_return = batch ? buffer.snapshot({call.before}) : call.before;
  const trace::Content refill = batch ? fresh_poison(buffer.size()) : call.before;
  if (batch) buffer.fill(refill);
  const auto guard_damage = buffer.guard_damage();
  const bool completed = recorder_.with([&](trace::Trace& trace) {
    Call& record = trace.calls[index];
    record.at_return = at_return;
    record.refill = refill;
    record.guard_damage = guard_damage;
    return record.completed();
  });
  name_reading_outcomes(flight, index);
  const std::lock_guard lock(mutex_);
  caller.user = index;
  if (!batch && completed) queues_.push_back({step, caller, call, progress_.at(&flight), true});
}

void ClientCase::read_queue(PendingRequest& flight, Queue& queue) {
  const Step& step = *flight.step;
  const Buffer& buffer = queue.caller.buffer;
  const Call call{.step = step.label,
                  .kind = Call::Kind::read_queue,
                  .key = queue.opening.key,
                  .cut_off = queue.step.deadline,
                  .objects = queue.opening.objects,
                  .reads = reads_of(flight, queue.opening.objects),
                  .opening = queue.progress.call};
  adapter::CommandT command;
  command.read_queue = std::make_unique<adapter::ReadQueueT>();
  command.read_queue->queue = queue.progress.command;
  command.read_queue->reads = read_list(call.reads, buffer.size());

  if (own_server_ != nullptr) own_server_->steer_queues(static_cast<peers::Steering>(step.reading.serve));
  if (step.nic) {
    const auto window = recorder_.with([&](trace::Trace& trace) {
      const auto open = std::find_if(trace.served.rbegin(), trace.served.rend(),
                                     [&](auto& x) { return x.step == step.target && x.ring; });
      if (open == trace.served.rend()) throw Skip("the client sent no OpenQueue");
      open->disturbed = true;
      return *open->window;
    });
    arm(flight, window, window_size({}, call.reads));
  }
  const std::size_t index = call_through_proxy(call, std::move(command), queue.step.deadline, &flight);

  // The destinations are the caller's again. Other calls may be using the rest of the buffer.
  const trace::Content at_return = buffer.snapshot({queue.opening.before});
  std::vector<wire::Span> destinations;
  for (const trace::Read& read : call.reads) destinations.push_back(wire::destination(read));
  for (const auto& [at, length] : wire::joined(destinations))
    buffer.poke(static_cast<std::int64_t>(at), queue.opening.before.slice(at, length));
  const auto guard_damage = buffer.guard_damage();
  recorder_.with([&](trace::Trace& trace) {
    trace.calls[index].at_return = at_return;
    trace.calls[index].guard_damage = guard_damage;
  });
  name_reading_outcomes(flight, index);
}

std::size_t ClientCase::close_queue(Queue& queue, PendingRequest* flight) {
  adapter::CommandT command;
  command.close_queue = std::make_unique<adapter::CloseQueueT>();
  command.close_queue->queue = queue.progress.command;
  queue.open = false;
  const Call call{.step = flight != nullptr ? flight->step->label : "",
                  .kind = Call::Kind::close_queue,
                  .key = queue.opening.key,
                  .objects = queue.opening.objects,
                  .opening = queue.progress.call};
  return call_through_proxy(call, std::move(command), false, flight);
}

void ClientCase::wind_down() {
  for (Queue& queue : queues_) {
    if (queue.open && !adapter_.broken()) close_queue(queue, nullptr);
  }
  if (own_server_ != nullptr)
    recorder_.with([&](trace::Trace& trace) { trace.ring_faults = own_server_->ring_faults(); });
}

void ClientCase::name_reading_outcomes(PendingRequest& flight, std::size_t index) {
  recorder_.with([&](const trace::Trace& trace) {
    const Call& call = trace.calls[index];
    bool served = call.kind == Call::Kind::read_queue;
    bool busy = false;
    for (const trace::Exchange& exchange : trace.asked) {
      if (exchange.sent < call.began) continue;
      const judge::View view(exchange);
      served = served || (view.reading && view.reading->fits);
      busy = busy || (!exchange.disturbed && (view.status() == 503 || view.status() == 429));
    }
    const std::string outcome = call.result ? call.result->outcome : "failed";
    flight.outcomes.insert(outcome);
    if (!call.completed()) {
      flight.outcomes.insert("failed");
      // A short deadline that the vector sets for a later read may pass on a busy machine.
      if (busy || (call.kind == Call::Kind::open_queue && call.cut_off && outcome == "timed_out"))
        flight.outcomes.insert("busy");
    } else if (!call.reads.empty()) {
      const bool is_short = std::ranges::count(call.result->delivered, false) > flight.step->reading.undelivered;
      flight.outcomes.insert(is_short ? "short" : served ? "rdma" : "http");
    }
  });
}

}  // namespace objwire::run
