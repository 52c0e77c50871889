// The rules of spec/queue.md: reads that a server fetches from a ring.
#include "model/client_reads.hpp"
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

using CallKind = trace::Call::Kind;

// A queue's memory is not the caller's buffer alone, so any access that succeeds counts.
Ruling must_be_out_of_reach(const CallView& call, const trace::Probe& probe) {
  if (!probe.succeeded) return held();
  return broken("the call reported {}; a later {} under its token {}", call.report(), probe.write ? "write" : "read",
                probe.harm.value_or(probe.at_ring ? "reached the ring" : "reached the window"))
      .shown_at(call.call.ended)
      .shown_at(probe.at);
}

// The call that opened the queue at which a probe aimed, if it had returned; otherwise null.
const CallView* probed_queue(const Model& model, const trace::Probe& probe) {
  const CallView* owner = returned_owner(model, probe);
  return owner != nullptr && model.facts.asked.at(probe.exchange).reading->is_queue ? owner : nullptr;
}

const CallView* closed_before(const Model& model, const CallView& open, trace::Stamp when) {
  for (const CallView* close : calls_on(model, open, CallKind::close_queue)) {
    if (close->call.ended < when) return close;
  }
  return nullptr;
}

// In a pair, a change under a read that had completed is the server's.
bool is_clients_change(const Model& model, const QueueBufferChange& change) {
  return change.last_read != nullptr && (!model.trace.judge_server || !change.last_read->call.completed());
}

Ruling must_close(const Model& model, const Control& close) {
  const View& view = close.view;
  if (close.request.body.AsCloseQueue() == nullptr || !close.is_authentic()) return no_occasion();
  if (view.x.problem) return broken("CloseQueue: {}", *view.x.problem);
  if (close.answer.body.AsQueueClosed() != nullptr) return held();
  // The errors of any control request are judged with the others.
  const bool excused = close.error() == ErrorCode::unknown_session || view.status() == 503;
  const Control* opening = model.served.opening(close.session());
  const bool offered = opening != nullptr && wire::offers_feature(*opening->welcome(), "queue");
  return offered && view.x.response && !excused ? wrong_answer(close, "is valid") : no_occasion();
}

}  // namespace

static Ruling check_que_1(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::no_access_if_refused);
}
const Checker QUE_1({.needs = whole_case}, check_que_1);

static Ruling check_que_2(const Model& model, const Control& control) {
  const Ruling opening = either(queue_aspect(model, control.view, Aspect::answer),
                                queue_aspect(model, control.view, Aspect::object_state));
  return either(opening, must_close(model, control));
}
const Checker QUE_2({.needs = whole_case, .needs_to_hold = nic_faults}, check_que_2);

static Ruling check_que_3(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::object_readable);
}
const Checker QUE_3({.needs = whole_case}, check_que_3);

static Ruling check_que_4(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::fetched_before_use);
}
const Checker QUE_4({.needs = whole_case, .needs_to_hold = access_log}, check_que_4);

static Ruling check_que_5(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::read_bytes);
}
const Checker QUE_5({.needs = whole_case, .needs_to_hold = nic_faults}, check_que_5);

static Ruling check_que_6(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::flushed);
}
const Checker QUE_6({.needs = whole_case | access_log}, check_que_6);

static void check_que_7(const Model& model, Rulings& out) {
  for (const View* request : model.served.offers)
    out.add(*request, queue_aspect(model, *request, Aspect::operation_bounds));
  for (const CallView& open : model.facts.calls) {
    const auto change = open.call.completed() ? queue_buffer_change(model, open) : std::nullopt;
    if (change && !is_clients_change(model, *change))
      out.add(open, broken("the window changed where no read was waiting: {}{}", change->seen, side_unknown)
                        .unless_server_at_fault());
  }
}
const Checker QUE_7({.needs = whole_case, .needs_to_hold = access_log}, check_que_7);

static Ruling check_que_8(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::read_status);
}
const Checker QUE_8({.needs = whole_case}, check_que_8);

static Ruling check_que_9(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::idle_after_bad_tail);
}
const Checker QUE_9({.needs = whole_case}, check_que_9);

static Ruling check_que_10(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::idle_after_close);
}
const Checker QUE_10({.needs = whole_case, .needs_to_hold = access_log}, check_que_10);

static Ruling check_que_11(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::idle_after_lifetime);
}
const Checker QUE_11({.needs = whole_case}, check_que_11);

static Ruling check_que_12(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::end_written);
}
const Checker QUE_12({.needs = whole_case}, check_que_12);

static Ruling check_que_13(const Model& model, const View& request) {
  return queue_aspect(model, request, Aspect::quiet_at_rest);
}
const Checker QUE_13({.needs = whole_case | access_log}, check_que_13);

// Only the suite's own server says what it found in a ring.
static Ruling check_que_14(const Model& model, const CallView& call) {
  if (call.call.kind != CallKind::open_queue) return no_occasion();
  if (!model.trace.ring_faults.empty()) return broken("{}", model.trace.ring_faults.front());
  if (calls_on(model, call, CallKind::read_queue).empty()) return no_occasion();
  return model.trace.judge_server ? no_evidence() : held();
}
const Checker QUE_14({.needs = calls}, check_que_14);

static Ruling check_que_15(const Model& model, const CallView& call) {
  if (call.call.kind != CallKind::read_queue) return no_occasion();
  const DeliveredReads reads = delivered_reads(model, call);
  if (!reads.wrong) return held_if(reads.compared);
  return broken("{}{}", *reads.wrong, model.trace.judge_server ? side_unknown : "")
      .shown_at(call.call.ended)
      .unless_server_at_fault();
}
const Checker QUE_15({.needs = calls | stored_object}, check_que_15);

static void check_que_16(const Model& model, Rulings& out) {
  for (const trace::Probe& probe : model.trace.probes) {
    const CallView* open = probe.write && !probe.at_ring ? probed_queue(model, probe) : nullptr;
    if (open == nullptr || !open->call.completed() || closed_before(model, *open, probe.at) != nullptr) continue;
    for (const CallView* read : calls_on(model, *open, CallKind::read_queue)) {
      // Of a call with several reads, the one that the probe struck may have had its completion.
      const trace::Call& call = read->call;
      if (call.reads.size() != 1 || call.reads.front().at != 0 || !call.result || call.completed() ||
          call.ended > probe.at)
        continue;
      // A write that lands in a window of the client's own has left the destination alone.
      out.add(*read, probe.harm ? must_be_out_of_reach(*read, probe) : held());
    }
  }
  for (const CallView& open : model.facts.calls) {
    const auto change = open.call.completed() ? queue_buffer_change(model, open) : std::nullopt;
    if (!change || !is_clients_change(model, *change) || !change->last_read->call.result) continue;
    out.add(*change->last_read, broken("the call reported {}, and then a destination changed: {}",
                                       change->last_read->report(), change->seen)
                                    .unless_server_at_fault());
  }
}
const Checker QUE_16({.needs = calls, .needs_to_hold = nic_faults}, check_que_16);

static Ruling check_que_17(const Model&, const CallView& call) {
  if (call.call.kind != CallKind::read_queue) return no_occasion();
  return call.call.problem ? broken("{}", *call.call.problem) : held_if(!call.call.completed());
}
const Checker QUE_17({.needs = calls}, check_que_17);

static void check_que_18(const Model& model, Rulings& out) {
  for (const trace::Probe& probe : model.trace.probes) {
    const CallView* open = probed_queue(model, probe);
    const CallView* last = open == nullptr || !open->call.completed() ? open : closed_before(model, *open, probe.at);
    if (last != nullptr) out.add(*last, must_be_out_of_reach(*last, probe));
  }
  for (const CallView& open : model.facts.calls) {
    if (const auto change = open.call.completed() ? std::nullopt : queue_buffer_change(model, open))
      out.add(open, broken("the call reported {}, and then its buffer changed: {}", open.report(), change->seen)
                        .unless_server_at_fault());
  }
}
const Checker QUE_18({.needs = calls}, check_que_18);

}  // namespace objwire::judge
