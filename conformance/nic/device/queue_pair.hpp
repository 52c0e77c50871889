#pragma once

#include <infiniband/mlx5dv.h>

#include <memory>

#include "device/completion_queue.hpp"
#include "link/channel.hpp"

namespace objwire::nic {

class Node;

/// A send work request.
struct Work {
  std::uint64_t id = 0;
  Request request;
  std::vector<ibv_sge> scatter;
  std::vector<char> inline_bytes;
  std::optional<Route> route;  // Given with each request on a DC initiator or a UD queue pair.
  bool is_inline = false;
  bool signalled = false;

  std::uint64_t slot = 0;  // Its place in the send queue since the last reset, from 1.
  bool started = false;
  bool awaits_lease = false;  // Or the end of the copy under it.
  std::uint64_t copied = 0;
  std::optional<Outcome> fault;  // Found by the initiator; reported after the work before it.
};

struct QueuePair : ibv_qp_ex, mlx5dv_qp_ex {
  static QueuePair& of(ibv_qp* qp) { return *static_cast<QueuePair*>(reinterpret_cast<ibv_qp_ex*>(qp)); }

  FlowId flow() const { return flow_id(number, resets); }
  std::uint32_t mtu() const { return 128U << static_cast<unsigned>(attributes.path_mtu); }
  /// How long the retries to a target that does not answer take. Nothing if they never end.
  std::optional<std::chrono::microseconds> retry_time() const;
  bool is_receiving() const { return state == IBV_QPS_RTR || state == IBV_QPS_RTS; }
  ReceiveQueue& receive_queue() {
    return qp_base.srq != nullptr ? static_cast<SharedReceiveQueue*>(qp_base.srq)->queue : receives;
  }
  void raise(ibv_event_type type) {
    Context::of(qp_base.context).events.push({.element = {.qp = &qp_base}, .event_type = type}, &qp_base);
  }
  /// Adds a completion for a receive.
  void complete_receive(ibv_wc completion, bool solicited = false);

  Service service = Service::rc;
  unsigned device = 0;
  std::uint32_t number = 0;  // 0 in a child process, which cannot use its parent's queue pairs.
  std::uint32_t resets = 0;
  ibv_qp_state state = IBV_QPS_RESET;  // The real state. The program's copy changes only when the program queries it.
  ibv_qp_attr attributes{};            // `sq_psn` and `rq_psn` advance with the traffic.
  ibv_qp_cap capacity{};
  Route route;
  std::uint64_t dc_key = 0;
  bool signal_all = false;
  bool is_extended = false;
  ReceiveQueue receives;
  PinnedPages pinned;

  std::deque<Work> sends;       // Posted and not complete.
  std::size_t transmitted = 0;  // How many of those have left in full.
  std::uint64_t posted = 0;
  std::atomic<std::uint64_t> freed = 0;
  std::shared_ptr<Channel> channel;  // It leads to the process that has `channel_qpn`.
  std::uint32_t channel_qpn = 0;
  /// The first of `sends` has met a dead path, and fails at that time. Nothing is sent meanwhile.
  struct Stall {
    Outcome outcome;
    Clock::time_point until;
  };
  std::optional<Stall> stall;

  std::mutex building;  // Held from ibv_wr_start to its end, for the next two.
  std::vector<Work> batch;
  int batch_error = 0;
};

/// Does the work of ibv_modify_qp.
void modify(Node& node, QueuePair& qp, const ibv_qp_attr& attributes, int mask);
/// Moves to the error state, and flushes all work.
void break_down(Node& node, QueuePair& qp);
/// Moves to the reset state: work and completions vanish.
void reset(Node& node, QueuePair& qp);

}  // namespace objwire::nic
