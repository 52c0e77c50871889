#include "bindings/ow1/reads.hpp"
#include "steps/reading.hpp"

namespace objwire::run {
namespace {

struct BatchStep final : OfferStep {
  std::vector<ReadSpec> reads;

  BatchStep() : OfferStep("ReadBatch") {}

  void declare(Fields& fields) override {
    OfferStep::declare(fields);
    declare_reads(fields, reads, 8, "The reads: up to 8,192 in all, and eight by default.");
    declare_undelivered(fields);
    fields.then([this](vector::Reader& reader, vector::Scope&) {
      for (const ReadSpec& read : reads) {
        if (read.ticket_off_by != 0) reader.fail("\"ticket_off_by\" is only for a queue", "ticket_off_by");
      }
    });
  }

  PendingRequest::Kind kind() const override { return PendingRequest::Kind::read_batch; }
  std::vector<std::string> usual_server_outcomes() const override { return transfer_outcomes(window); }

  void send(ServerCase& runner, PendingRequest& pending) const override {
    const std::size_t index = token.resend.empty() ? send_batch(runner, pending) : runner.resend(pending, token.resend);
    pending.outcomes.merge(exchange_outcomes(runner, index));
  }

  std::size_t send_batch(ServerCase& runner, PendingRequest& pending) const {
    const auto names = resolve_objects(runner, objects);
    const auto resolved = resolve_reads(runner, reads, names);
    trace::Exchange exchange;
    SessionChannel::Minted minted;
    OfferedWindow& offered = offer_window(runner, window_size(extent_of(resolved)), exchange, minted);
    if (faults.nic) runner.arm(pending, *exchange.window, offered.buffer.size());

    control::ReadBatchT batch;
    batch.session = minted.welcome->session;
    batch.token = minted.text;
    batch.objects = wire::to_message(names);
    for (const trace::Read& read : resolved) batch.reads.push_back(wire::to_message(read));
    const std::size_t index = record_request(runner, std::move(exchange), wire::make_body(std::move(batch)), minted);
    runner.transmit(pending, index, &offered);
    return index;
  }

  void call(ClientCase& runner, PendingRequest& pending) const override {
    trace::Call record = describe_call(runner, pending, trace::Call::Kind::read_batch);
    record.reads = resolve_reads(runner, reads, record.objects);
    ClientCase::CallerBuffer& caller = prepare_buffer(runner, extent_of(record.reads), record);
    const Buffer& buffer = caller.buffer;

    adapter::CommandT command;
    command.read_batch = std::make_unique<adapter::ReadBatchT>();
    fill_command(runner, record, buffer, *command.read_batch);
    command.read_batch->reads = read_list(record.reads, buffer.size());
    const std::size_t index = runner.call_through_proxy(record, std::move(command), deadline, &pending);

    // The buffer is the caller's again, and the caller puts it to other use at once.
    const trace::Content at_return = buffer.snapshot({record.before});
    const trace::Content refill = runner.fresh_poison(buffer.size());
    buffer.fill(refill);
    record_return(runner, index, buffer, at_return, refill);
    name_outcomes(runner, pending, index);
    runner.take_back(caller, index);
  }
};

}  // namespace

Verb batch_verb() {
  return make_verb<BatchStep>(
      "batch", Roles::all,
      "Reads many ranges at once: a `ReadBatch` from the runner, or a call to the adapter's `read_batch`.");
}

}  // namespace objwire::run
