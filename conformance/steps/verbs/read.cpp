#include <algorithm>

#include "bindings/ow1/reads.hpp"
#include "steps/reading.hpp"

namespace objwire::run {
namespace {

struct ReadStep final : ReadingStep {
  std::string target = "open";
  RingPlan ring;
  peers::Steering serve = peers::Steering::serve;

  void declare(Fields& fields) override {
    declare_queue(fields, target);
    declare_reads(fields, ring.reads, 8, "The reads: up to 8,192 in all, and eight by default.");
    declare_undelivered(fields);
    fields
        .choice("serve", serve, {"rightly", "stall", "stale", "garble", "end"},
                "The suite's server stalls, first writes stale results, garbles the statuses, or ends the queue.")
        .only(Roles::client);
    fields
        .choice("after", ring.after, {"nothing", "pause", "rest", "expiry"},
                "It first waits for a `pause` of 300 ms; for that and a `rest` of 400 ms, in which operations are "
                "counted; or until a second after the queue's `expiry`.")
        .only(Roles::server);
    fields.add("publish", ring.publish, "With `false`, the entries are left for the next `read` to publish.")
        .only(Roles::server);
    fields.add("tail_off_by", ring.tail_off_by, "Is added to the tail that publishes the entries.").only(Roles::server);
    fields.add("brief", ring.brief, "No result is due, so it waits only for a quiet period.").only(Roles::server);
  }

  void add_needs(Needs& needs, DryRun& so_far) const override {
    if (ring.after == RingPlan::After::rest) needs.lab.push_back({LabNeed::Kind::nic_controls});
    ReadingStep::add_needs(needs, so_far);
  }

  PendingRequest::Kind kind() const override { return PendingRequest::Kind::read_queue; }
  std::vector<std::string> usual_server_outcomes() const override {
    if (ring.brief || !ring.publish || ring.tail_off_by != 0 || ring.after == RingPlan::After::expiry) return {"any"};
    return transfer_outcomes({});
  }

  void send(ServerCase& runner, PendingRequest& pending) const override {
    ServerCase::Queue& queue = runner.queue_called(target);
    if (!queue.opened && !ring.brief) throw Skip("the server did not open the queue", true);
    runner.attach_exchange(pending, queue.exchange);
    RingWriter::Job job{ring, resolve_reads(runner, ring.reads, queue.objects, pending.copy)};
    queue.ring.await(ring.after);
    if (faults.nic) {
      queue.ring.excuse();
      runner.arm(pending, *runner.upstream().recorded(queue.exchange).window, extent_of(job.reads));
      if (faults.break_transfer()) runner.disturb(pending);
    }
    queue.ring.start(job);
    if (faults.break_transfer()) {
      Lab& lab = runner.lab();
      io::poll_until(io::after(lab.scaled(5000)), [&] { return lab.nic->has_caught(pending.trap); });
    }
    pending.outcomes.insert(queue.ring.finish(job));
  }

  void call(ClientCase& runner, PendingRequest& pending) const override {
    ClientCase::Queue& queue = runner.queue_called(target);
    const Buffer& buffer = queue.caller.buffer;
    const trace::Call record{.step = label,
                             .kind = trace::Call::Kind::read_queue,
                             .key = queue.opening.key,
                             .cut_off = queue.deadline,
                             .objects = queue.opening.objects,
                             .reads = resolve_reads(runner, ring.reads, queue.opening.objects, pending.copy),
                             .opening = queue.progress.call};
    adapter::CommandT command;
    command.read_queue = std::make_unique<adapter::ReadQueueT>();
    command.read_queue->queue = queue.progress.command;
    command.read_queue->reads = read_list(record.reads, buffer.size());

    if (runner.builtin_server() != nullptr) runner.builtin_server()->steer_queues(serve);
    if (faults.nic) {
      const auto window = runner.recorder().with([&](trace::Trace& trace) {
        const auto open = std::find_if(trace.served.rbegin(), trace.served.rend(),
                                       [&](auto& x) { return x.step == target && x.ring; });
        if (open == trace.served.rend()) throw Skip("the client sent no OpenQueue");
        open->disturbed = true;
        return *open->window;
      });
      runner.arm(pending, window, extent_of(record.reads));
    }
    const std::size_t index = runner.call_through_proxy(record, std::move(command), queue.deadline, &pending);

    // The destinations are the caller's again. Other calls may be using the rest of the buffer.
    const trace::Content at_return = buffer.snapshot({queue.opening.before});
    std::vector<wire::Span> destinations;
    for (const trace::Read& read : record.reads) destinations.push_back(wire::destination(read));
    for (const auto& [at, length] : wire::joined(destinations))
      buffer.poke(static_cast<std::int64_t>(at), queue.opening.before.slice(at, length));
    const auto guard_damage = buffer.guard_damage();
    runner.recorder().with([&](trace::Trace& trace) {
      trace.calls[index].at_return = at_return;
      trace.calls[index].guard_damage = guard_damage;
    });
    name_outcomes(runner, pending, index);
  }
};

}  // namespace

Verb read_verb() {
  return make_verb<ReadStep>("read", Roles::all, "Reads through a queue, and waits for the results.");
}

}  // namespace objwire::run
