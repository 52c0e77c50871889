#include "device/responder.hpp"

#include <fcntl.h>

#include "device/datagram.hpp"
#include "device/node.hpp"

namespace objwire::nic {
namespace {

constexpr std::uint64_t fnv_offset = 0xcbf29ce484222325;
constexpr std::uint64_t fnv_prime = 0x100000001b3;
constexpr std::uint64_t step = 256 << 10;

std::uint64_t add_to_digest(std::uint64_t digest, const Extent& extent) {
  for (std::uint64_t at = 0; at < extent.length; at += step) {
    for (const unsigned char byte : Extent{extent.fd, extent.offset + at, std::min(step, extent.length - at)}.bytes()) {
      digest = (digest ^ byte) * fnv_prime;
    }
  }
  return digest;
}

constexpr std::chrono::microseconds at_once{};

const Outcome sender_stopped{IBV_WC_RETRY_EXC_ERR, "the initiator stopped part of the way"};

Receive take_receive(QueuePair& qp) {
  auto& posted = qp.receive_queue().posted;
  Receive receive = std::move(posted.front());
  posted.pop_front();
  auto* shared = static_cast<SharedReceiveQueue*>(qp.qp_base.srq);
  if (shared != nullptr && posted.size() < shared->limit) {
    shared->limit = 0;
    Context::of(shared->context)
        .events.push({.element = {.srq = shared}, .event_type = IBV_EVENT_SRQ_LIMIT_REACHED}, qp.qp_base.srq);
  }
  return receive;
}

/// Completes the receive that an operation took, or puts it back if the operation just never ended.
void settle_receive(QueuePair& qp, Receive receive, const Request& request, std::uint32_t status, bool refused) {
  ibv_wc completion{.wr_id = receive.id};
  if (status == IBV_WC_SUCCESS) {
    completion.opcode = request.subject.opcode == Opcode::send ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM;
    completion.byte_len = static_cast<std::uint32_t>(headroom(request) + request.subject.length);
    completion.imm_data = request.immediate;
    completion.src_qp = request.subject.source_qpn;
    completion.wc_flags = request.has_immediate ? IBV_WC_WITH_IMM : 0;
    if (request.source == Service::ud && request.global) completion.wc_flags |= IBV_WC_GRH;
    completion.slid = request.source_lid;
    // On RoCE, mlx5 reports the kind of packet in place of a service level: bit 3 for UDP, and 2 for IPv4 or 1 for IPv6
    // (Linux, drivers/infiniband/hw/mlx5/cq.c, handle_responder; rdma-core, providers/mlx5/cq.c). UCX relies on it.
    if (request.source == Service::ud && request.roce_v2) completion.sl = is_ipv4(request.source_gid) ? 0xa : 0x9;
    completion.pkey_index = request.pkey_index;
  } else if (refused) {
    completion.status = status == IBV_WC_REM_INV_REQ_ERR ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_PROT_ERR;
  } else if (qp.state == IBV_QPS_ERR) {
    completion.status = IBV_WC_WR_FLUSH_ERR;
  } else {
    return qp.receive_queue().posted.push_front(std::move(receive));
  }
  qp.complete_receive(completion, request.solicited);
}

}  // namespace

QueuePair* Responder::target_of(const Arrival& arrival) const {
  QueuePair* qp = node_.queue_pair(arrival.request.subject.target_qpn);
  return qp != nullptr && (arrival.target == 0 || arrival.target == qp->flow()) ? qp : nullptr;
}

void Responder::handle(const std::shared_ptr<Channel>& channel, const Frame& frame, const Extent& payload) {
  const auto at = flows_.try_emplace({channel.get(), frame.flow}).first;
  Flow& flow = at->second;
  flow.id = frame.flow;
  flow.channel = channel;
  if (frame.kind == Frame::Kind::hang_up) {
    flow.hung_up = true;
  } else if (frame.kind == Frame::Kind::request && !flow.failed) {
    require(frame.request.subject.length <= max_message && frame.request.mtu > 0, "a request is malformed", EPROTO);
    flow.queue.push_back({.request = frame.request, .spool_offset = flow.spool_end});
    flow.spool_end += frame.request.subject.length;
  } else if (!flow.queue.empty() && flow.queue.back().request.subject.operation == frame.operation) {
    Arrival& arrival = flow.queue.back();
    recall(flow, arrival);
    if (frame.kind == Frame::Kind::placed) {
      require(arrival.landed, "an initiator claims a lease that it did not use", EPROTO);
      arrival.moved = arrival.received = arrival.request.subject.length;
    } else {
      take_data(flow, payload);
    }
  }
  advance(at);
  if (frame.kind == Frame::Kind::request && frame.request.wants_lease) offer_lease(*channel, frame);
}

// Only a WRITE that has just passed every check gets a lease. Traps, digests and waiting all need the payload here.
void Responder::offer_lease(Channel& channel, const Frame& request) {
  const auto at = flows_.find({&channel, request.flow});
  if (at == flows_.end() || at->second.queue.empty()) return;
  Arrival& arrival = at->second.queue.back();
  const Subject& subject = arrival.request.subject;
  if (arrival.stage == Stage::moving && subject.opcode == Opcode::write && !arrival.caught && !arrival.digest) {
    const Pieces window = remote_window(node_.memory, *target_of(arrival), arrival.request, 0, subject.length);
    const auto terms = window.on_device && channel.leases()
                           ? window.devices[0]->terms_for(reinterpret_cast<std::uintptr_t>(window.list[0].iov_base))
                           : std::nullopt;
    if (terms) arrival.lease = Lease::grant(channel.leases(), subject.operation, *terms);
  }
  channel.send({.kind = arrival.lease ? Frame::Kind::lease : Frame::Kind::no_lease,
                .slot = arrival.lease ? arrival.lease->slot() : std::uint8_t{},
                .flow = request.flow,
                .operation = subject.operation});
  node_.stay_awake();
}

void Responder::recall(Flow& flow, Arrival& arrival) {
  if (!arrival.lease) return;
  node_.borrower.drain();  // Or two processes could wait for each other.
  arrival.landed = arrival.lease->recall(flow.channel->socket());
  arrival.lease.reset();
}

void Responder::recall_leases() {
  for (auto& [key, flow] : flows_) {
    if (!flow.queue.empty()) recall(flow, flow.queue.front());
  }
}

void Responder::take_data(Flow& flow, const Extent& payload) {
  Arrival& arrival = flow.queue.back();
  require(!arrival.is_whole() && payload.length <= arrival.request.subject.length - arrival.received,
          "an initiator sent too much", EPROTO);
  const std::uint64_t offset = arrival.spool_offset + arrival.received;
  arrival.received += payload.length;
  if (arrival.stage == Stage::moving) {
    const Extent allowed{payload.fd, payload.offset, std::min(payload.length, arrival.allowance() - arrival.moved)};
    if (const auto failure = copy(arrival, allowed)) finish(flow, *failure);
    return;
  }
  if (!flow.spool) flow.spool = memory_file("objwire-nic-held");
  auto bytes = payload.bytes();
  const iovec memory{bytes.data(), bytes.size()};
  const Extent kept{flow.spool.get(), offset, payload.length};
  require(kept.fill_from({&memory, 1}), "cannot keep a waiting payload", ENOMEM);
}

void Responder::resume(const Channel& channel, FlowId flow) {
  const auto at = flows_.find({&channel, flow});
  if (at != flows_.end()) advance(at);
}

void Responder::lose(const Channel& channel) {
  for (auto& [key, flow] : flows_) flow.hung_up |= key.first == &channel;
}

void Responder::interrupt(std::uint32_t rkey) {
  for (auto& [key, flow] : flows_) {
    if (flow.queue.empty() || flow.queue.front().stage != Stage::moving) continue;
    if (flow.queue.front().request.subject.rkey == rkey)
      finish(flow, {IBV_WC_REM_ACCESS_ERR, "the key was revoked part of the way"});
  }
}

void Responder::advance_all(bool traps_too) {
  for (auto next = flows_.begin(); next != flows_.end();) {
    const auto at = next++;
    const auto& queue = at->second.queue;
    if (traps_too || (!queue.empty() && queue.front().stage == Stage::admitting)) advance(at);
  }
}

void Responder::advance(Flows::iterator at) {
  Flow& flow = at->second;
  while (!flow.queue.empty()) {
    Arrival& arrival = flow.queue.front();
    if (arrival.stage < Stage::admitting && !pass_trap(flow, arrival)) return;
    std::optional<Outcome> outcome;
    if (arrival.stage == Stage::admitting) outcome = begin(flow, arrival);
    if (!outcome && arrival.stage == Stage::moving) outcome = move_bytes(flow, arrival);
    if (!outcome) return;
    finish(flow, *outcome);
  }
  if (flow.hung_up || !(flow.failed || flow.timed_out)) flows_.erase(at);
}

bool Responder::pass_trap(Flow& flow, Arrival& arrival) {
  if (arrival.stage == Stage::queued) {
    arrival.caught = catch_operation(node_.directory, arrival.request, node_.label());
    arrival.stage = Stage::trapped;
    if (arrival.caught && arrival.caught->trap.action == Trap::Action::delay) {
      arrival.deadline =
          Clock::now() + std::min<std::chrono::microseconds>(arrival.caught->trap.delay, std::chrono::years(1));
    }
  }
  const bool is_hold = arrival.caught && arrival.caught->trap.action == Trap::Action::hold;
  if (is_hold || arrival.deadline) {
    const TrapState trap = trap_state(node_.directory, *arrival.caught);
    // Announced, and timed out, only once the payload is here: from then on the initiator's fate does not matter.
    if (arrival.is_whole() || flow.hung_up) {
      if (is_hold && !std::exchange(arrival.announced, true)) {
        node_.log(EventKind::held, arrival.request.subject, {.trap = arrival.caught->id});
      }
      if (trap.timed_out) {
        answer(flow, arrival, {IBV_WC_RETRY_EXC_ERR, "timed out while held", arrival.caught->id, 0, at_once});
        flow.timed_out = true;
      }
    } else if (trap.timed_out) {
      return false;
    }
    if (trap.armed && (is_hold || Clock::now() < *arrival.deadline)) {
      node_.review_by(arrival.deadline.value_or(Clock::time_point::max()));
      return false;
    }
  }
  arrival.deadline.reset();
  arrival.stage = Stage::admitting;
  return true;
}

std::optional<Outcome> Responder::begin(Flow& flow, Arrival& arrival) {
  const Request& request = arrival.request;
  if (wants_digests(node_.directory)) arrival.digest = fnv_offset;
  if (arrival.caught && arrival.caught->trap.action == Trap::Action::fail) {
    return Outcome{arrival.caught->trap.status, "failed by a trap", 0, 0, at_once};
  }
  if (arrival.caught && arrival.caught->trap.action == Trap::Action::drop)
    return Outcome{IBV_WC_RETRY_EXC_ERR, "a trap dropped its packets", 0, 0, arrival.caught->trap.delay};
  QueuePair* qp = target_of(arrival);
  if (const auto refusal = admit(node_, qp, request)) {
    if (!refusal->patience || flow.hung_up || flow.timed_out) return refusal->outcome;
    // A wait for a receive is timed afresh once the queue pair has become ready.
    const bool is_ready = qp->is_receiving();
    if (!arrival.deadline || is_ready != arrival.awaits_receive) arrival.deadline = Clock::now() + *refusal->patience;
    arrival.awaits_receive = is_ready;
    if (Clock::now() >= *arrival.deadline) return refusal->outcome;
    node_.wake_at(*arrival.deadline);
    return std::nullopt;
  }
  arrival.stage = Stage::moving;
  arrival.target = qp->flow();
  if (qp->service == Service::rc) qp->attributes.rq_psn = next_psn(request);
  if (takes_receive(request)) arrival.receive = take_receive(*qp);
  if (request.subject.opcode == Opcode::send &&
      headroom(request) + request.subject.length > total_length(arrival.receive->scatter)) {
    return Outcome{IBV_WC_REM_INV_REQ_ERR, "longer than the posted receive"};
  }
  if (qp->service == Service::ud && request.global && !place_route_header(*qp, arrival))
    return Outcome{IBV_WC_REM_OP_ERR, "the receive's memory is not writable"};
  const std::uint64_t spooled = std::min(arrival.received, arrival.allowance());
  return spooled > 0 ? copy(arrival, {flow.spool.get(), arrival.spool_offset, spooled}) : std::nullopt;
}

std::optional<Outcome> Responder::move_bytes(Flow& flow, Arrival& arrival) {
  const Subject& subject = arrival.request.subject;
  // A late READ exposes the memory even though nobody is left to take the bytes.
  const bool is_unheard = flow.hung_up || flow.timed_out;
  if (subject.opcode == Opcode::read && is_unheard && arrival.moved == 0) {
    const Fd nowhere = memory_file("objwire-nic-late-read");
    while (arrival.moved < arrival.allowance()) {
      if (const auto failure = copy(arrival, {nowhere.get(), 0, std::min(step, arrival.allowance() - arrival.moved)}))
        return failure;
    }
  }
  while (arrival.moved < arrival.allowance()) {
    if (flow.hung_up) return sender_stopped;
    if (subject.opcode != Opcode::read) return std::nullopt;
    const Extent chunk = flow.channel->reserve(arrival.allowance() - arrival.moved);
    if (chunk.length == 0) {
      flow.channel->await_room(flow.id);
      return std::nullopt;
    }
    if (const auto failure = copy(arrival, chunk)) return failure;
    flow.channel->send_data(flow.id, subject.operation, chunk);
  }
  return arrival.moved < subject.length ? Outcome{arrival.caught->trap.status, "cut short by a trap", 0, 0, at_once}
                                        : Outcome{};
}

Pieces Responder::receive_memory(const QueuePair& qp, const Arrival& arrival, std::uint64_t offset,
                                 std::uint64_t length) const {
  const ibv_pd* domain = qp.qp_base.srq != nullptr ? qp.qp_base.srq->pd : qp.qp_base.pd;
  return node_.memory.resolve(domain, arrival.receive->scatter, offset, length, IBV_ACCESS_LOCAL_WRITE);
}

bool Responder::store(const Pieces& memory, void* bytes, std::size_t length) {
  if (!scratch_) scratch_ = memory_file("objwire-nic-scratch");
  const iovec source{bytes, length};
  const Extent staged{scratch_.get(), 0, length};
  return memory.refusal == nullptr && staged.fill_from({&source, 1}) && memory.fill_from(staged);
}

bool Responder::place_route_header(const QueuePair& qp, const Arrival& arrival) {
  ibv_grh header = route_header_of(arrival.request);
  return store(receive_memory(qp, arrival, 0, sizeof header), &header, sizeof header);
}

// The node's lock makes it atomic among the NIC's operations, which is what IBV_ATOMIC_HCA promises.
bool Responder::apply_atomic(const Request& request, const Pieces& memory, const Extent& old_value) {
  std::uint64_t value = 0;
  const iovec fetched{&value, sizeof value};
  if (!old_value.copy_to({&fetched, 1})) return false;
  if (request.atomic == Atomic::compare_swap && value != request.compare_or_add) return true;
  value = request.atomic == Atomic::fetch_add ? value + request.compare_or_add : request.swap;
  return store(memory, &value, sizeof value);
}

std::optional<Outcome> Responder::copy(Arrival& arrival, const Extent& extent) {
  const Subject& subject = arrival.request.subject;
  const QueuePair* qp = target_of(arrival);
  if (qp == nullptr || !qp->is_receiving()) return Outcome{IBV_WC_RETRY_EXC_ERR, "the target queue pair was stopped"};
  if (node_.is_link_dead(qp->device)) return Outcome{IBV_WC_RETRY_EXC_ERR, "the target's link is down"};
  const bool is_send = subject.opcode == Opcode::send;
  const Pieces memory = is_send ? receive_memory(*qp, arrival, headroom(arrival.request) + arrival.moved, extent.length)
                                : remote_window(node_.memory, *qp, arrival.request, arrival.moved, extent.length);
  const std::uint32_t status = is_send ? IBV_WC_REM_OP_ERR : IBV_WC_REM_ACCESS_ERR;
  if (memory.refusal != nullptr) return Outcome{status, memory.refusal};
  if (memory.on_device) node_.stay_awake();
  if (!(subject.opcode == Opcode::read ? memory.copy_to(extent) : memory.fill_from(extent))) {
    return Outcome{status, "the memory is no longer mapped"};
  }
  if (arrival.request.atomic != Atomic::none && !apply_atomic(arrival.request, memory, extent))
    return Outcome{status, "the memory is no longer mapped"};
  arrival.moved += extent.length;
  if (arrival.digest) arrival.digest = add_to_digest(*arrival.digest, extent);
  return std::nullopt;
}

void Responder::answer(Flow& flow, const Arrival& arrival, const Outcome& outcome) {
  if (flow.timed_out || flow.hung_up) return;
  flow.channel->send({.kind = Frame::Kind::response,
                      .flow = flow.id,
                      .operation = arrival.request.subject.operation,
                      .outcome = outcome});
}

void Responder::finish(Flow& flow, Outcome outcome) {
  Arrival& arrival = flow.queue.front();
  const Request& request = arrival.request;
  recall(flow, arrival);
  outcome.moved = arrival.landed ? request.subject.length : arrival.moved;
  if (arrival.landed && outcome.status == IBV_WC_SUCCESS) outcome.why = "under a lease";
  outcome.trap = arrival.caught ? arrival.caught->id : 0;
  node_.log(EventKind::accessed, request.subject, outcome, 0, arrival.digest);
  // Nothing answers a datagram, and those behind it do not depend on it.
  const bool is_datagram = request.source == Service::ud;
  if (!is_datagram) answer(flow, arrival, outcome);

  if (QueuePair* qp = target_of(arrival)) {
    const bool refused = outcome.status >= IBV_WC_REM_INV_REQ_ERR && outcome.status <= IBV_WC_REM_OP_ERR;
    if (arrival.receive) settle_receive(*qp, std::move(*arrival.receive), request, outcome.status, refused);
    if (refused && qp->service != Service::dct && qp->is_receiving()) {
      if (!arrival.receive)
        qp->raise(outcome.status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
      break_down(node_, *qp);
    }
  }
  if (outcome.status != IBV_WC_SUCCESS && !is_datagram) {
    flow.failed = true;
    flow.queue.clear();
    flow.spool = {};
    return;
  }
  if (flow.spool) {
    ::fallocate(flow.spool.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                static_cast<off_t>(arrival.spool_offset + arrival.received));
  }
  flow.queue.pop_front();
}

}  // namespace objwire::nic
