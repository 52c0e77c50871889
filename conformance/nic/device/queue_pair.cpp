// The queue pair's state machine.
#include "device/queue_pair.hpp"

#include "device/node.hpp"

namespace objwire::nic {
namespace {

struct Transition {
  Service service;
  ibv_qp_state from;
  ibv_qp_state to;
  int required;
  int optional;
};

constexpr int port = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr int rights = IBV_QP_ACCESS_FLAGS;
constexpr int rnr_timer = IBV_QP_MIN_RNR_TIMER;
constexpr int path = IBV_QP_AV | IBV_QP_PATH_MTU;
constexpr int peer = IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC;
constexpr int sending = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr int running = IBV_QP_CUR_STATE | rights | rnr_timer | IBV_QP_PATH_MIG_STATE;

constexpr Transition transitions[] = {
    {Service::rc, IBV_QPS_RESET, IBV_QPS_INIT, port | rights, 0},
    {Service::rc, IBV_QPS_INIT, IBV_QPS_INIT, 0, port | rights},
    {Service::rc, IBV_QPS_INIT, IBV_QPS_RTR, path | peer | rnr_timer, rights | IBV_QP_PKEY_INDEX},
    {Service::rc, IBV_QPS_RTR, IBV_QPS_RTS, sending, running},
    {Service::rc, IBV_QPS_RTS, IBV_QPS_RTS, 0, running},
    {Service::dci, IBV_QPS_RESET, IBV_QPS_INIT, port, 0},
    {Service::dci, IBV_QPS_INIT, IBV_QPS_INIT, 0, port},
    {Service::dci, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QP_PATH_MTU, IBV_QP_AV | IBV_QP_PKEY_INDEX},
    {Service::dci, IBV_QPS_RTR, IBV_QPS_RTS, sending, rnr_timer},
    {Service::dci, IBV_QPS_RTS, IBV_QPS_RTS, 0, rnr_timer},
    {Service::dct, IBV_QPS_RESET, IBV_QPS_INIT, port | rights, 0},
    {Service::dct, IBV_QPS_INIT, IBV_QPS_RTR, path | rnr_timer, 0},
    {Service::ud, IBV_QPS_RESET, IBV_QPS_INIT, port | IBV_QP_QKEY, 0},
    {Service::ud, IBV_QPS_INIT, IBV_QPS_INIT, 0, port | IBV_QP_QKEY},
    {Service::ud, IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {Service::ud, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY},
    {Service::ud, IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY},
};

void check_transition(const QueuePair& qp, ibv_qp_state to, int mask) {
  require(to != IBV_QPS_SQD, "the SQD state", EOPNOTSUPP);
  require((mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT)) == 0, "alternate path or rate limit", EOPNOTSUPP);
  Transition rule{qp.service, qp.state, to, 0, 0};
  const bool is_exit = to == IBV_QPS_RESET || (to == IBV_QPS_ERR && qp.state != IBV_QPS_RESET);
  if (!is_exit || qp.service == Service::dct) {
    const auto* found = std::ranges::find_if(transitions, [&](const Transition& known) {
      return known.service == qp.service && known.from == qp.state && known.to == to;
    });
    require(found != std::end(transitions), "this kind of queue pair cannot make that change of state");
    rule = *found;
  }
  require((mask & rule.required) == rule.required, "the mask lacks an attribute that this change of state needs");
  require((mask & ~(rule.required | rule.optional | IBV_QP_STATE)) == 0,
          "the mask has an attribute that this change of state does not take");
}

ibv_qp_attr merged(const Topology& topology, ibv_qp_attr result, const ibv_qp_attr& given, int mask) {
  const auto take = [&](int bit, auto field, auto least, auto most, const char* why) {
    if ((mask & bit) == 0) return;
    require(std::int64_t{given.*field} >= least && std::int64_t{given.*field} <= most, why);
    result.*field = given.*field;
  };
  take(IBV_QP_PORT, &ibv_qp_attr::port_num, 1, 1, "the only port is 1");
  take(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index, 0, topology.partitions() - 1, "no partition key has that index");
  take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu, IBV_MTU_256, IBV_MTU_4096, "path_mtu is not an ibv_mtu");
  take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout, 0, 31, "timeout is above 31");
  take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt, 0, 7, "retry_cnt is above 7");
  take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry, 0, 7, "rnr_retry is above 7");
  take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer, 0, 31, "min_rnr_timer is above 31");
  take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic, 0, limits::reads, "max_rd_atomic is above 16");
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic, 0, limits::reads, "max_dest_rd_atomic is above 16");
  take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num, 0, mask_24_bits, "dest_qp_num has more than 24 bits");
  if ((mask & IBV_QP_ACCESS_FLAGS) != 0) result.qp_access_flags = given.qp_access_flags;
  if ((mask & IBV_QP_QKEY) != 0) result.qkey = given.qkey;
  if ((mask & IBV_QP_SQ_PSN) != 0) result.sq_psn = given.sq_psn & mask_24_bits;
  if ((mask & IBV_QP_RQ_PSN) != 0) result.rq_psn = given.rq_psn & mask_24_bits;
  if ((mask & IBV_QP_AV) != 0) result.ah_attr = given.ah_attr;
  return result;
}

}  // namespace

std::optional<std::chrono::microseconds> QueuePair::retry_time() const {
  if (attributes.timeout == 0) return std::nullopt;
  const std::chrono::nanoseconds one_try(std::int64_t{4096} << attributes.timeout);
  return std::chrono::ceil<std::chrono::microseconds>(one_try * (attributes.retry_cnt + 1));
}

void QueuePair::complete_receive(ibv_wc completion, bool solicited) {
  completion.qp_num = number;
  CompletionQueue::of(qp_base.recv_cq).push({.completion = completion, .source = this}, solicited);
}

void modify(Node& node, QueuePair& qp, const ibv_qp_attr& attributes, int mask) {
  require(qp.number != 0, "the queue pair belongs to the parent process", EPERM);
  const ibv_qp_state to = (mask & IBV_QP_STATE) != 0 ? attributes.qp_state : qp.state;
  check_transition(qp, to, mask);
  require((mask & IBV_QP_CUR_STATE) == 0 || attributes.cur_qp_state == qp.state, "cur_qp_state is not the state");
  const ibv_qp_attr result = merged(node.topology(), qp.attributes, attributes, mask);
  if ((mask & IBV_QP_AV) != 0)
    qp.route = checked_route(node.topology(), qp.device, attributes.ah_attr, qp.service == Service::rc);
  qp.attributes = result;

  if (to == IBV_QPS_RESET) reset(node, qp);
  if (to == IBV_QPS_ERR) break_down(node, qp);
  qp.state = qp.qp_base.state = to;
  if (to == IBV_QPS_RTR && qp.service == Service::dct) qp.qp_base.qp_num = qp.number;
  node.responder.retry();
}

void break_down(Node& node, QueuePair& qp) {
  const bool was_working = std::exchange(qp.state, IBV_QPS_ERR) != IBV_QPS_ERR;
  node.responder.recall_leases();
  node.requester.abandon(qp, true);
  for (const Receive& receive : std::exchange(qp.receives.posted, {})) {
    qp.complete_receive({.wr_id = receive.id, .status = IBV_WC_WR_FLUSH_ERR});
  }
  if (was_working && qp.service == Service::rc && qp.qp_base.srq != nullptr) qp.raise(IBV_EVENT_QP_LAST_WQE_REACHED);
}

void reset(Node& node, QueuePair& qp) {
  qp.state = IBV_QPS_RESET;
  node.responder.recall_leases();
  node.requester.abandon(qp, false);
  CompletionQueue::of(qp.qp_base.send_cq).purge(&qp);
  CompletionQueue::of(qp.qp_base.recv_cq).purge(&qp);
  qp.receives.posted.clear();
  qp.attributes = {};
  qp.freed = qp.posted = 0;
  ++qp.resets;
}

}  // namespace objwire::nic
