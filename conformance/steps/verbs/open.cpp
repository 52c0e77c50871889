#include <bit>

#include "bindings/ow1/reads.hpp"
#include "steps/reading.hpp"

namespace objwire::run {
namespace {

constexpr std::uint64_t usual_queue_window = 256 << 10;
constexpr std::uint32_t usual_lifetime_ms = 300'000;
constexpr std::uint32_t most_queues = 64;

struct OpenStep final : OfferStep {
  unsigned entries = 64;
  std::optional<std::uint64_t> lifetime_ms;
  RingPlan early;
  bool full = false;

  OpenStep() : OfferStep("OpenQueue") {}

  void declare(Fields& fields) override {
    OfferStep::declare(fields);
    fields.add("entries", entries, "The ring's slots, a power of two.").at_least(2).at_most(wire::most_slots);
    fields.add("lifetime_ms", lifetime_ms, "The lifetime to ask for.").at_least(1).at_most(UINT32_MAX);
    declare_reads(fields, early.reads, 0, "Reads that are published before `OpenQueue` is sent.").only(Roles::server);
    fields.add("full", full, "`max_queues` others are opened first, and the last of them takes its label.")
        .only(Roles::server);
    fields.then([this](vector::Reader& reader, vector::Scope&) {
      if (!std::has_single_bit(entries)) reader.fail("\"entries\" must be a power of two", "entries");
    });
  }

  void add_needs(Needs& needs, DryRun& so_far) const override {
    if (full) {
      needs.lab.push_back({LabNeed::Kind::nic_controls});
      needs.monopolizes_server = true;
    }
    OfferStep::add_needs(needs, so_far);
  }

  PendingRequest::Kind kind() const override { return PendingRequest::Kind::open_queue; }
  std::string usual_client_outcome() const override { return "completed"; }
  std::vector<std::string> usual_server_outcomes() const override {
    return {window.flaw == vector::WindowSpec::Flaw::none ? "opened" : "any"};
  }

  void send(ServerCase& runner, PendingRequest& pending) const override {
    if (!token.resend.empty()) return resend(runner, pending);
    if (full) use_up_queues(runner, pending);
    pending.outcomes.merge(open_queue(runner, pending));
  }

  void resend(ServerCase& runner, PendingRequest& pending) const {
    const trace::Exchange original = runner.upstream().recorded(runner.queue_called(token.resend).exchange);
    const std::size_t index = runner.upstream().open({.step = label,
                                                      .request = original.request,
                                                      .signing = original.signing,
                                                      .window = original.window,
                                                      .ring = original.ring});
    runner.transmit(pending, index, nullptr);
    pending.outcomes.merge(exchange_outcomes(runner, index));
  }

  void use_up_queues(ServerCase& runner, PendingRequest& pending) const {
    const std::uint32_t count = runner.sessions().max_queues(token_options());
    if (count > most_queues) throw Skip("the server allows more queues than the suite opens");
    OpenStep filler = *this;
    filler.label = "set-up";
    filler.full = false;
    filler.early.reads.clear();
    filler.window.size = 4096;
    for (std::uint32_t made = 0; made < count; ++made) {
      if (!filler.open_queue(runner, pending).contains("opened"))
        throw Skip("the server did not open max_queues queues", true);
    }
    // The last of them takes the step's label, so that a later step can close it.
    runner.name_last_queue(label);
  }

  std::set<std::string> open_queue(ServerCase& runner, PendingRequest& pending) const {
    trace::Exchange exchange;
    SessionChannel::Minted minted;
    const auto names = resolve_objects(runner, objects);
    OfferedWindow& offered = offer_window(runner, window_size(usual_queue_window), exchange, minted);
    std::unique_ptr<ServerCase::Queue> made(new ServerCase::Queue{
        offered,
        {runner.lab(), runner.device_for(window), entries, offered.buffer, *exchange.window->before},
        names,
        minted});
    ServerCase::Queue& queue = *made;
    exchange.ring = {.place = queue.ring.place(), .slots = entries};
    if (faults.nic) runner.arm(pending, *exchange.window, offered.buffer.size());
    if (faults.nic || !exchange.window->usable) queue.ring.excuse();
    // The server may start before it answers.
    RingWriter::Job job{early};
    if (!early.reads.empty()) job.reads = resolve_reads(runner, early.reads, names);
    queue.ring.start(job);

    control::OpenQueueT open;
    open.session = minted.welcome->session;
    open.token = minted.text;
    open.objects = wire::to_message(names);
    open.ring = std::make_unique<control::RingT>(
        control::RingT{{}, queue.ring.place().address, queue.ring.place().rkey, entries});
    open.lifetime_ms = static_cast<std::uint32_t>(lifetime_ms.value_or(usual_lifetime_ms));
    queue.exchange = record_request(runner, std::move(exchange), wire::make_body(std::move(open)), minted);
    runner.add_queue(std::move(made), full ? std::nullopt : std::optional(label));

    const auto response = runner.transmit(pending, queue.exchange, nullptr);
    const control::BodyUnion answer = response ? wire::answer_of(*response).body : control::BodyUnion();
    const auto* opened = answer.AsQueueOpened();
    queue.ring.note_answer(opened != nullptr ? opened->lifetime_ms : 0);
    queue.opened = opened != nullptr;
    queue.needs_closing = queue.opened || !response;
    runner.attach_window(pending, offered);
    std::set<std::string> outcomes = exchange_outcomes(runner, queue.exchange);
    if (opened == nullptr || job.reads.empty()) return outcomes;
    const std::string end = queue.ring.finish(job);
    return end == "rdma" ? outcomes : std::set{end};
  }

  void call(ClientCase& runner, PendingRequest& pending) const override {
    trace::Call record = describe_call(runner, pending, trace::Call::Kind::open_queue);
    ClientCase::CallerBuffer& caller = prepare_buffer(runner, usual_queue_window, record);

    adapter::CommandT command;
    command.open_queue = std::make_unique<adapter::OpenQueueT>();
    fill_command(runner, record, caller.buffer, *command.open_queue);
    command.open_queue->entries = entries;
    command.open_queue->lifetime_ms = static_cast<std::uint32_t>(lifetime_ms.value_or(0));
    const std::size_t index = runner.call_through_proxy(record, std::move(command), deadline, &pending);

    record_return(runner, index, caller.buffer, record.before, record.before);
    name_outcomes(runner, pending, index);
    runner.take_back(caller, index);
    if (runner.recorder().with([&](const trace::Trace& trace) { return trace.calls[index].completed(); }))
      runner.add_queue({label, deadline, caller, record, *runner.progress_of(pending), true});
  }
};

}  // namespace

Verb open_verb() { return make_verb<OpenStep>("open", Roles::all, "Opens a queue."); }

}  // namespace objwire::run
