#include "device/requester.hpp"

#include <bit>

#include "device/node.hpp"

namespace objwire::nic {
namespace {

// Unless the fabric has real time-outs, a target that is not yet ready gets no longer than this.
constexpr std::chrono::microseconds longest_patience{100'000};

bool is_read(const Work& work) { return work.request.subject.opcode == Opcode::read; }
std::uint32_t local_access(const Work& work) { return is_read(work) ? IBV_ACCESS_LOCAL_WRITE : 0; }

void check(const QueuePair& qp, const Work& work) {
  require(work.inline_bytes.size() <= qp.capacity.max_inline_data, "more inline data than max_inline_data", ENOMEM);
  require(!work.is_inline || !is_read(work), "a READ cannot be inline");
  require(work.route.has_value() == (qp.service != Service::rc),
          "each request needs an address on a DC initiator or a UD queue pair, and has none on RC");
  require(qp.service != Service::ud || work.request.subject.opcode == Opcode::send, "UD can only SEND");
}

/// Whether the next request must wait for those in flight.
bool must_wait(const QueuePair& qp, const Work& work) {
  if (qp.transmitted == 0) return false;
  const Work& last = qp.sends[qp.transmitted - 1];
  if (last.request.subject.target_qpn != work.request.subject.target_qpn) return true;
  if (!is_read(last)) return false;
  // Only a READ follows a READ, so those in flight are the last ones.
  // mlx5 rounds the depth up to a power of two (Linux, hw/mlx5/qp.c, log_sra_max).
  const std::size_t depth = std::bit_ceil(qp.attributes.max_rd_atomic);
  return !is_read(work) || (qp.transmitted >= depth && is_read(qp.sends[qp.transmitted - depth]));
}

/// The operation, if it is the one that waits for a lease.
Work* awaiting_lease(QueuePair& qp, std::uint64_t operation) {
  Work* work = qp.transmitted < qp.sends.size() ? &qp.sends[qp.transmitted] : nullptr;
  return work != nullptr && work->awaits_lease && work->request.subject.operation == operation ? work : nullptr;
}

}  // namespace

QueuePair* Requester::find(FlowId flow) const {
  QueuePair* qp = node_.queue_pair(qpn_of(flow));
  return qp != nullptr && qp->flow() == flow ? qp : nullptr;
}

void Requester::address(QueuePair& qp, Work& work) const {
  Request& request = work.request;
  const Route route = work.route.value_or(qp.route);
  const Topology& topology = node_.topology();
  request.source = qp.service;
  if (qp.service == Service::rc) request.subject.target_qpn = qp.attributes.dest_qp_num;
  request.subject.operation = ++node_.directory.shared().last_operation;
  request.subject.source_qpn = qp.number;
  request.subject.target_gid = route.target;
  request.subject.target_lid = route.lid;
  request.subject.length = work.is_inline ? work.inline_bytes.size() : total_length(work.scatter);
  request.source_gid = topology.gid_at(qp.device, route.gid_index);
  request.source_lid = topology.lid_of(qp.device);
  request.global = route.global;
  request.hop_limit = route.hop_limit;
  request.roce_v2 = topology.is_roce_v2(route.gid_index);
  request.pkey_index = static_cast<std::uint8_t>(qp.attributes.pkey_index);
  request.mtu = qp.service == Service::ud ? topology.ports[qp.device].mtu : qp.mtu();
  // A Q_Key with its top bit set stands for the queue pair's own.
  if (qp.service == Service::ud && request.key >> 31U != 0) request.key = qp.attributes.qkey;
  request.psn = qp.attributes.sq_psn;
  qp.attributes.sq_psn = next_psn(request);
  request.rnr_retry = qp.attributes.rnr_retry;
  const std::chrono::microseconds most = topology.real_timeouts ? std::chrono::hours(1) : longest_patience;
  request.patience_us = static_cast<std::uint32_t>(std::min(qp.retry_time().value_or(most.zero()), most).count());
}

void Requester::post(QueuePair& qp, std::span<Work> work) {
  require(qp.number != 0, "the queue pair belongs to the parent process", EPERM);
  require(qp.state == IBV_QPS_RTS || qp.state == IBV_QPS_ERR, "the queue pair is not ready to send");
  require(qp.posted - qp.freed + work.size() <= qp.capacity.max_send_wr,
          "the send queue is full: a slot is freed when its completion, or a later one, is polled", ENOMEM);
  for (const Work& each : work) check(qp, each);
  for (Work& each : work) {
    address(qp, each);
    each.slot = ++qp.posted;
    node_.log(EventKind::posted, each.request.subject, {}, node_.memory.access_of(each.scatter));
    qp.sends.push_back(std::move(each));
  }
  qp.state == IBV_QPS_ERR ? abandon(qp, true) : transmit(qp);
}

std::optional<Outcome> Requester::start(QueuePair& qp, Work& work) {
  const Subject& subject = work.request.subject;
  if (subject.length > max_message) return Outcome{IBV_WC_LOC_LEN_ERR, "longer than the port's max_msg_sz"};
  if (work.request.atomic != Atomic::none && subject.length != sizeof(std::uint64_t))
    return Outcome{IBV_WC_LOC_LEN_ERR, "an atomic operation needs eight bytes"};
  if (qp.service == Service::ud && subject.length > work.request.mtu)
    return Outcome{IBV_WC_LOC_LEN_ERR, "a datagram is longer than the port's MTU"};
  const Pieces memory = node_.memory.resolve(qp.qp_base.pd, work.scatter, 0, subject.length, local_access(work));
  if (memory.refusal != nullptr) return Outcome{IBV_WC_LOC_PROT_ERR, memory.refusal};
  if (node_.is_link_dead(qp.device)) return Outcome{IBV_WC_RETRY_EXC_ERR, "the initiator's link is down"};
  if (!qp.channel || !qp.channel->is_open() || qp.channel_qpn != subject.target_qpn) {
    qp.channel = node_.channel_to(subject.target_qpn);
    qp.channel_qpn = subject.target_qpn;
  }
  if (!qp.channel) return Outcome{IBV_WC_RETRY_EXC_ERR, "no live process has the target queue pair"};
  const auto in_flight = qp.sends.begin() + static_cast<std::ptrdiff_t>(qp.transmitted);
  if (is_read(work)) {
    const auto earlier = std::find_if_not(std::make_reverse_iterator(in_flight), qp.sends.rend(), is_read);
    work.request.reads_in_flight = static_cast<std::uint8_t>(in_flight - earlier.base() + 1);
  }
  work.awaits_lease = work.request.wants_lease = node_.borrower.wants(work);
  qp.channel->send({.kind = Frame::Kind::request, .flow = qp.flow(), .request = work.request});
  work.started = true;
  return std::nullopt;
}

/// Returns true once the whole payload has left.
bool Requester::send_payload(QueuePair& qp, Work& work) {
  const Subject& subject = work.request.subject;
  if (work.awaits_lease) return false;
  while (!is_read(work) && work.copied < subject.length) {
    const Extent chunk = qp.channel->reserve(subject.length - work.copied);
    if (chunk.length == 0) {
      qp.channel->await_room(qp.flow());
      return false;
    }
    Pieces memory = node_.memory.resolve(qp.qp_base.pd, work.scatter, work.copied, chunk.length, 0);
    if (work.is_inline) memory.list[memory.count++] = {work.inline_bytes.data() + work.copied, chunk.length};
    if (node_.is_link_dead(qp.device)) {
      work.fault = {IBV_WC_RETRY_EXC_ERR, "the initiator's link is down"};
    } else if (memory.refusal != nullptr || !memory.copy_to(chunk)) {
      work.fault = {IBV_WC_LOC_PROT_ERR, memory.refusal != nullptr ? memory.refusal : "the memory is no longer mapped"};
    }
    if (work.fault) return false;
    qp.channel->send_data(qp.flow(), subject.operation, chunk);
    work.copied += chunk.length;
  }
  return true;
}

void Requester::transmit(QueuePair& qp) {
  while (!qp.stall && qp.transmitted < qp.sends.size()) {
    Work& work = qp.sends[qp.transmitted];
    if (!work.started && !work.fault) {
      if (must_wait(qp, work)) return;
      work.fault = start(qp, work);
    }
    if (work.fault || !send_payload(qp, work)) {
      if (!work.fault || qp.transmitted > 0) return;
      fail(qp, Outcome(*work.fault));
      continue;
    }
    ++qp.transmitted;
    if (qp.service == Service::ud) retire(qp, {}, work.signalled || qp.signal_all);
  }
}

void Requester::retire(QueuePair& qp, const Outcome& outcome, bool visible) {
  const Work& work = qp.sends.front();
  const Subject& subject = work.request.subject;
  node_.log(EventKind::completed, subject, outcome);
  if (visible) {
    ibv_wc completion{.wr_id = work.id, .status = static_cast<ibv_wc_status>(outcome.status), .qp_num = qp.number};
    if (outcome.status == IBV_WC_SUCCESS) {  // After a failure, hardware leaves the other fields undefined.
      completion.opcode = is_read(work)                     ? IBV_WC_RDMA_READ
                          : subject.opcode == Opcode::write ? IBV_WC_RDMA_WRITE
                                                            : IBV_WC_SEND;
      if (work.request.atomic != Atomic::none)
        completion.opcode = work.request.atomic == Atomic::fetch_add ? IBV_WC_FETCH_ADD : IBV_WC_COMP_SWAP;
      completion.byte_len = static_cast<std::uint32_t>(subject.length);
    }
    CompletionQueue::of(qp.qp_base.send_cq).push({completion, &qp, &qp.freed, work.slot}, false);
  }
  qp.sends.pop_front();
  if (qp.transmitted > 0) --qp.transmitted;
}

void Requester::fail(QueuePair& qp, const Outcome& outcome) {
  using std::chrono::microseconds;
  if (outcome.status != IBV_WC_RETRY_EXC_ERR) return fail_now(qp, outcome);
  if (qp.service == Service::ud) {
    // Nothing acknowledges a datagram, so its sender never learns that it was lost.
    return retire(qp, {.why = outcome.why}, qp.sends.front().signalled || qp.signal_all);
  }
  if (outcome.longest_wait == microseconds::zero()) return fail_now(qp, outcome);
  const microseconds usual = node_.topology().real_timeouts ? microseconds::max() : microseconds::zero();
  const auto retries = qp.retry_time();
  const microseconds wait = std::min(retries.value_or(microseconds::zero()), outcome.longest_wait.value_or(usual));
  if (retries && wait == microseconds::zero()) return fail_now(qp, outcome);
  qp.stall = {outcome, retries ? Clock::now() + wait : Clock::time_point::max()};
  stalled_.insert(qp.number);
  node_.wake_at(qp.stall->until);
}

void Requester::review() {
  for (const std::uint32_t number : std::exchange(stalled_, {})) {
    QueuePair* qp = node_.queue_pair(number);
    if (qp == nullptr || !qp->stall) continue;
    if (Clock::now() >= qp->stall->until) {
      fail_now(*qp, Outcome(qp->stall->outcome));
    } else {
      stalled_.insert(number);
      node_.wake_at(qp->stall->until);
    }
  }
}

void Requester::fail_now(QueuePair& qp, const Outcome& outcome) {
  node_.borrower.drain();
  retire(qp, outcome, true);
  break_down(node_, qp);
}

void Requester::abandon(QueuePair& qp, bool flush) {
  node_.borrower.drain();
  if (qp.channel) qp.channel->send({.kind = Frame::Kind::hang_up, .flow = qp.flow()});
  qp.channel.reset();
  qp.stall.reset();
  const Outcome outcome{IBV_WC_WR_FLUSH_ERR,
                        flush ? "the queue pair is in error" : "the queue pair was reset or destroyed"};
  while (!qp.sends.empty()) retire(qp, outcome, flush);
}

void Requester::handle(const Frame& frame, const Extent& payload) {
  QueuePair* qp = find(frame.flow);
  if (qp == nullptr || qp->sends.empty() || qp->stall) return;
  Work& work = qp->sends.front();
  const Subject& subject = work.request.subject;
  if (is_device_key(subject.rkey)) node_.stay_awake();
  if (frame.kind == Frame::Kind::lease || frame.kind == Frame::Kind::no_lease) return take_lease(*qp, frame);
  if (subject.operation != frame.operation) return;
  if (node_.is_link_dead(qp->device)) {
    return fail(*qp, {IBV_WC_RETRY_EXC_ERR, "the initiator's link is down", frame.outcome.trap});
  }
  if (frame.kind == Frame::Kind::data) {
    require(is_read(work) && payload.length <= subject.length - work.copied, "a target sent too much", EPROTO);
    const Pieces memory =
        node_.memory.resolve(qp->qp_base.pd, work.scatter, work.copied, payload.length, IBV_ACCESS_LOCAL_WRITE);
    if (memory.refusal != nullptr) return fail(*qp, {IBV_WC_LOC_PROT_ERR, memory.refusal});
    if (!memory.fill_from(payload)) return fail(*qp, {IBV_WC_LOC_PROT_ERR, "the memory is no longer mapped"});
    work.copied += payload.length;
  } else if (frame.outcome.status != IBV_WC_SUCCESS) {
    fail(*qp, frame.outcome);
  } else {
    retire(*qp, frame.outcome, work.signalled || qp->signal_all);
    transmit(*qp);
  }
}

void Requester::take_lease(QueuePair& qp, const Frame& frame) {
  const Work* work = awaiting_lease(qp, frame.operation);
  if (work == nullptr) return;
  const bool is_copying = frame.kind == Frame::Kind::lease && !node_.is_link_dead(qp.device) && qp.channel->leases() &&
                          node_.borrower.start(qp, *work, {qp.channel->leases(), frame.slot, frame.operation});
  if (!is_copying) end_lease(frame.flow, frame.operation, false);
}

void Requester::end_lease(FlowId flow, std::uint64_t operation, bool landed) {
  QueuePair* qp = find(flow);
  Work* work = qp != nullptr ? awaiting_lease(*qp, operation) : nullptr;
  if (work == nullptr) return;
  work->awaits_lease = false;
  if (landed) {
    work->copied = work->request.subject.length;
    qp->channel->send({.kind = Frame::Kind::placed, .flow = flow, .operation = operation});
  }
  transmit(*qp);
}

void Requester::resume(FlowId flow) {
  if (QueuePair* qp = find(flow)) transmit(*qp);
}

void Requester::lose(const Channel& channel) {
  for (const auto& [number, qp] : node_.queue_pairs) {
    if (qp->channel.get() != &channel) continue;
    while (!qp->stall && !qp->sends.empty() && qp->sends.front().started)
      fail(*qp, {IBV_WC_RETRY_EXC_ERR, "the target's process is gone"});
    transmit(*qp);
  }
}

}  // namespace objwire::nic
