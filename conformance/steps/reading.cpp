#include "steps/reading.hpp"

#include <algorithm>

#include "bindings/ow1/reads.hpp"
#include "model/facts.hpp"

namespace objwire::run {

using trace::Call;

void ReadingStep::add_needs(Needs& needs, DryRun& so_far) const {
  RequestStep::add_needs(needs, so_far);
  needs.lab.push_back({LabNeed::Kind::any_device});
  needs.ow1_token = true;
}

void ReadingStep::declare_undelivered(Fields& fields) {
  fields.add("undelivered", undelivered, "How many of the reads cannot succeed. With more, the call is `short`.")
      .only(Roles::client_and_pair);
}

void ReadingStep::name_outcomes(ClientCase& runner, PendingRequest& pending, std::size_t index) const {
  runner.recorder().with([&](const trace::Trace& trace) {
    const Call& record = trace.calls[index];
    bool served = record.kind == Call::Kind::read_queue;
    bool busy = false;
    for (const trace::Exchange& exchange : trace.asked) {
      if (exchange.sent < record.began) continue;
      const judge::View view(exchange);
      served = served || (view.reading && view.reading->fits);
      busy = busy || (!exchange.disturbed && (view.status() == 503 || view.status() == 429));
    }
    const std::string outcome = record.result ? record.result->outcome : "failed";
    pending.outcomes.insert(outcome);
    if (!record.completed()) {
      pending.outcomes.insert("failed");
      // A short deadline that the vector sets for a later read may pass on a busy machine.
      if (busy || (record.kind == Call::Kind::open_queue && record.cut_off && outcome == "timed_out"))
        pending.outcomes.insert("busy");
    } else if (!record.reads.empty()) {
      const bool is_short = std::ranges::count(record.result->delivered, false) > undelivered;
      pending.outcomes.insert(is_short ? "short" : served ? "rdma" : "http");
    }
  });
}

void OfferStep::declare(Fields& fields) {
  fields.shared("Batch and queue fields", [&] {
    declare_objects(fields, objects);
    fields.object("window", window,
                  "The memory for the destinations: at most 64MiB. By default it ends with a batch's "
                  "last destination, or has 256 KiB for a queue.");
    fields.add("deadline", deadline, "As for a `get`. That of an `open` also bounds each `read`.")
        .only(Roles::client_and_pair);
    fields.patch("body", message.patch.json, "Changes to the `ReadBatch` or `OpenQueue`.").only(Roles::server);
    fields.add("alone", alone, "It has an RC connection of its own.").only(Roles::server);
  });
  token.declare(fields);
  fields.then([this](vector::Reader& reader, vector::Scope& scope) {
    if (window.size > largest_reading_window) reader.fail("the window of a batch or a queue is at most 64MiB");
    message.patch.later_fields = token.ow1.later_fields;
    if (scope.role == vector::Role::server) message.check(reader);
  });
}

void OfferStep::add_needs(Needs& needs, DryRun& so_far) const {
  ReadingStep::add_needs(needs, so_far);
  needs.add_window(window);
}

std::uint64_t OfferStep::window_size(std::uint64_t usual) const {
  return window.size.value_or(std::max<std::int64_t>(static_cast<std::int64_t>(usual) + window.slack, 1));
}

TokenOptions OfferStep::token_options() const {
  return {.window = window, .token = token, .dedicated_connection = alone || faults.nic};
}

OfferedWindow& OfferStep::offer_window(ServerCase& runner, std::uint64_t size, trace::Exchange& exchange,
                                       SessionChannel::Minted& minted) const {
  const trace::Content before = runner.fresh_poison(size);
  OfferedWindow& offered = runner.make_window(window, false, size, size);
  offered.buffer.fill(before);
  const std::vector<trace::Segment> segments = offered.split(window.segments, runner.device_for(window));
  minted = runner.sessions().mint(segments, token_options());
  exchange.window = {.segments = segments,
                     .target = minted.target,
                     .usable = window.flaw == vector::WindowSpec::Flaw::none,
                     .before = before};
  exchange.disturbed = faults.break_transfer();
  return offered;
}

std::size_t OfferStep::record_request(ServerCase& runner, trace::Exchange exchange, const control::BodyUnion& body,
                                      const SessionChannel::Minted& minted) const {
  const bool patched = message.patch.changes_anything();
  const trace::Content encoded = patched ? message.encode(wire::to_json(body)) : wire::encode_message(body);
  exchange.step = label;
  exchange.signing = token.signing;
  exchange.request = wire::control_request(encoded, minted.welcome->instance);
  runner.upstream().sign(exchange.request, token.signing);
  return runner.upstream().open(std::move(exchange));
}

std::set<std::string> OfferStep::exchange_outcomes(ServerCase& runner, std::size_t index) {
  runner.upstream().look_up(index);
  const auto response = runner.upstream().recorded(index).response;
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

Call OfferStep::describe_call(ClientCase& runner, const PendingRequest& pending, Call::Kind call_kind) const {
  return {.step = label,
          .kind = call_kind,
          .key = pending.key,
          .forbid_fallback = runner.test_case().vector->forbid_fallback,
          .cut_off = deadline,
          .objects = resolve_objects(runner, objects)};
}

ClientCase::CallerBuffer& OfferStep::prepare_buffer(ClientCase& runner, std::uint64_t usual_size, Call& record) const {
  vector::WindowSpec sized = window;
  sized.size = runner.adjusted(window_size(usual_size));
  ClientCase::CallerBuffer& caller = runner.buffer_for(label, sized, false, *sized.size);
  record.before = runner.fresh_poison(caller.buffer.size());
  record.capacity = caller.buffer.size();
  record.standing = caller.standing;
  caller.buffer.fill(record.before);
  return caller;
}

void declare_queue(Fields& fields, std::string& label) { fields.label("queue", label, "The `open` of the queue."); }

std::vector<std::unique_ptr<adapter::ReadT>> read_list(const std::vector<trace::Read>& reads, std::uint64_t size) {
  std::vector<std::unique_ptr<adapter::ReadT>> list;
  for (const trace::Read& read : reads) {
    if (!wire::has_destination(read, size)) throw io::Error("the vector gives an adapter a read outside its buffer");
    list.push_back(
        std::make_unique<adapter::ReadT>(adapter::ReadT{{}, read.object, read.offset, read.length, read.at}));
  }
  return list;
}

void record_return(ClientCase& runner, std::size_t index, const Buffer& buffer, const trace::Content& at_return,
                   const trace::Content& refill) {
  const auto guard_damage = buffer.guard_damage();
  runner.recorder().with([&](trace::Trace& trace) {
    Call& record = trace.calls[index];
    record.at_return = at_return;
    record.refill = refill;
    record.guard_damage = guard_damage;
  });
}

}  // namespace objwire::run
