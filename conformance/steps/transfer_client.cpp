// A get or put that the runner asks an adapter to make.
#include <algorithm>

#include "bindings/cuobject/reply.hpp"
#include "bindings/cuobject/token.hpp"
#include "steps/client_case.hpp"
#include "steps/transfer.hpp"

namespace objwire::run {
namespace {

using trace::Call;
using trace::Content;

std::vector<std::unique_ptr<adapter::HeaderT>> header_list(const trace::Headers& headers) {
  std::vector<std::unique_ptr<adapter::HeaderT>> list;
  for (const auto& [name, value] : headers.fields) {
    list.push_back(std::make_unique<adapter::HeaderT>());
    list.back()->name = trace::lower(name);
    list.back()->value = value;
  }
  return list;
}

adapter::CommandT command_for(ClientCase& runner, const Call& call, const Buffer& buffer, bool deadline) {
  const auto fill = [&](auto& transfer) {
    transfer.client = runner.client();
    transfer.bucket = runner.lab().bucket;
    transfer.key = call.key;
    transfer.buffer = runner.span(buffer.data(), buffer.size());
    transfer.headers = header_list(call.headers);
    transfer.deadline_ms = runner.deadline_ms(deadline);
  };
  adapter::CommandT command;
  if (call.kind == Call::Kind::put) {
    fill(*(command.put = std::make_unique<adapter::PutT>()));
    command.put->checksum = call.checksum;
    return command;
  }
  fill(*(command.get = std::make_unique<adapter::GetT>()));
  command.get->part_number = call.part_number;
  command.get->version_id = call.version_id;
  command.get->verify = call.verify;
  if (call.range) {
    command.get->range = std::make_unique<adapter::RangeT>();
    command.get->range->offset = call.range->offset;
    command.get->range->length = call.range->length;
  }
  return command;
}

// Such a call is still made, since a client that takes it has to get it right.
void skip_if_past_limits(ClientCase& runner, std::size_t index) {
  runner.recorder().with([&](const trace::Trace& trace) {
    const Call& call = trace.calls[index];
    if (!call.result || call.completed()) return;
    if (call.too_large) throw Skip("the buffer is larger than the client's max_transfer_size");
    const auto is_of_call = [&](const trace::Exchange& asked) {
      return asked.step == call.step && asked.sent > call.began;
    };
    if (!call.may_be_refused_outright() || std::ranges::any_of(trace.asked, is_of_call)) return;
    throw Skip(call.has_small_parts() && !call.headers.has("x-amz-server-side-encryption-customer-key")
                   ? "the client rejected a part size below S3's 5 MiB: its adapter can declare min_part_size"
                   : "the client rejected a call with a customer's key, as it may without TLS");
  });
}

void name_call_outcomes(ClientCase& runner, PendingRequest& pending, std::size_t index) {
  runner.recorder().with([&](const trace::Trace& trace) {
    const Call& call = trace.calls[index];
    std::set<wire::Outcome> seen;
    bool in_form = runner.test_case().form == vector::Form::text;
    for (const trace::Exchange& exchange : trace.asked) {
      if (exchange.step == call.step && exchange.sent > call.began && wire::carries_token(exchange.request)) {
        seen.insert(wire::outcome_of(exchange.response));
        in_form = in_form || wire::token_of(exchange.request).is_ow1();
      }
    }
    pending.outcomes.insert(call.result ? call.result->outcome : "failed");
    if (call.completed()) {
      pending.outcomes.insert(!seen.contains(wire::Outcome::rdma) ? "http" : in_form ? "rdma" : "text");
      return;
    }
    pending.outcomes.insert("failed");
    if (seen.contains(wire::Outcome::declined) || seen.contains(wire::Outcome::ignored))
      pending.outcomes.insert("declined");
    if (seen.contains(wire::Outcome::busy)) pending.outcomes.insert("busy");
  });
}

void call_transfer(ClientCase& runner, const TransferStep& step, PendingRequest& pending) {
  const bool put = step.is_put();
  Call call{.step = step.label,
            .kind = put ? Call::Kind::put : Call::Kind::get,
            .key = pending.key,
            .range = step.range ? std::optional(step.range->bytes) : std::nullopt,
            .part_number = step.part,
            .version_id = runner.version_of(step.version, pending.key),
            .headers = step.headers(runner),
            .checksum = step.object.checksum,
            .part_size = runner.client()->part_size ? std::optional(*runner.client()->part_size) : std::nullopt,
            .forbid_fallback = runner.test_case().vector->forbid_fallback,
            .cut_off = step.deadline};
  if (call.range) call.range->length = runner.adjusted(call.range->length);
  const std::uint64_t length = put          ? runner.size_of(step.object.size)
                               : call.range ? call.range->length
                                            : runner.selected_size(pending.key, {}, step.part);
  if (put) runner.note_size(pending.key, length);
  const adapter::DescriptionT& limits = runner.adapter().description();
  if (limits.ranged_only && !put && !call.range) call.range = {0, length};
  ClientCase::CallerBuffer& caller = runner.buffer_for(step.label, step.window, put, length);
  const Buffer& buffer = caller.buffer;
  const Content before = put ? runner.fresh_payload(length) : runner.fresh_poison(buffer.watched());
  buffer.fill(call.before = before);
  call.capacity = buffer.size();
  call.too_large = limits.max_transfer_size != 0 && call.capacity > limits.max_transfer_size;
  call.standing = caller.standing;
  call.remapped = caller.remapped;
  call.verify = step.verify;
  call.hidden_buffer = runner.adapter().hides_buffers();
  call.registration_refused = step.faults.nic == vector::NicFault::refuse_registration;
  if (call.registration_refused && step.faults.after_requests == 0) runner.refuse_registrations(pending);

  adapter::CommandT command = command_for(runner, call, buffer, step.deadline);
  runner.proxy().enter(pending);
  const std::size_t index = runner.make_call(call, std::move(command), runner.answer_limit(step.deadline), &pending);
  // The buffer is the caller's again, and the caller puts it to other use at once.
  const Content at_return = buffer.snapshot({before});
  const Content refill = runner.fresh_poison(buffer.watched());
  buffer.fill(refill);
  const auto guard_damage = buffer.guard_damage();
  buffer.mend_guards();
  runner.proxy().leave(pending);
  if (call.registration_refused) runner.lab().nic->fabric().release(pending.trap.exchange(0));
  const auto audit = put ? std::optional(runner.upstream().audit(pending.key)) : std::nullopt;
  runner.recorder().with([&](trace::Trace& trace) {
    Call& record = trace.calls[index];
    record.at_return = at_return;
    record.refill = refill;
    record.guard_damage = guard_damage;
    record.audit = audit;
  });
  name_call_outcomes(runner, pending, index);
  runner.take_back(caller, index);
  skip_if_past_limits(runner, index);
}

}  // namespace

void TransferStep::call(ClientCase& runner, PendingRequest& pending) const { call_transfer(runner, *this, pending); }

}  // namespace objwire::run
