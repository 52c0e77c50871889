#include "device/admission.hpp"

#include <bit>

#include "control/reasons.hpp"
#include "device/node.hpp"

namespace objwire::nic {
namespace {

constexpr std::chrono::milliseconds rnr_pause{15};

std::uint32_t remote_access(const Request& request) {
  if (request.atomic != Atomic::none) return IBV_ACCESS_REMOTE_ATOMIC;
  return request.subject.opcode == Opcode::read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

/// Why the packets would not reach the target's port, or the answers the initiator's.
const char* why_misrouted(const Topology& topology, unsigned device, const Request& request) {
  const Subject& subject = request.subject;
  if (subject.target_lid != topology.lid_of(device)) return "the LID is not that of the target queue pair's port";
  if (!request.global) return nullptr;
  const bool is_own_gid = topology.is_roce() ? topology.device_with(subject.target_gid) == device
                                             : subject.target_gid == link_local_gid(device);
  if (!is_own_gid) return "the GID is not that of the target queue pair's device";
  return topology.device_with(request.source_gid) ? nullptr : "no port has the source GID";
}

/// A DC target answers from its own GID index, with its own hop limit (Linux, hw/mlx5/qp.c, mlx5_ib_modify_dct).
const char* why_dc_drops(const Topology& topology, const QueuePair& qp, const Request& request) {
  if (request.key != qp.dc_key) return "wrong DC key";
  if (!topology.is_roce()) return nullptr;
  if (request.roce_v2 != topology.is_roce_v2(qp.route.gid_index)) return reasons::other_roce_version;
  if (request.subject.target_gid != topology.gid_at(qp.device, qp.route.gid_index))
    return "the DC target answers from another GID";
  return request.roce_v2 && qp.route.hop_limit == 0 ? "the DC target's hop limit is 0" : nullptr;
}

const char* why_rc_drops(const Topology& topology, const QueuePair& qp, const Request& request) {
  if (request.subject.source_qpn != qp.attributes.dest_qp_num) return reasons::other_queue_pair;
  if (request.source_lid != qp.route.lid) return reasons::other_lid;
  if (request.global != qp.route.global) return reasons::other_route_header;
  if (request.global && (request.source_gid != qp.route.target ||
                         request.subject.target_gid != topology.gid_at(qp.device, qp.route.gid_index))) {
    return reasons::other_gid;
  }
  if (request.roce_v2 != topology.is_roce_v2(qp.route.gid_index)) return reasons::other_roce_version;
  return request.psn == qp.attributes.rq_psn ? nullptr : reasons::other_psn;
}

/// Why hardware would drop the packets without an answer, if it would.
const char* why_dropped(const Node& node, const QueuePair& qp, const Request& request) {
  const Topology& topology = node.topology();
  if (const char* why = why_misrouted(topology, qp.device, request)) return why;
  if (node.is_link_dead(qp.device)) return "the target's link is down";
  const Service wanted = request.source == Service::dci ? Service::dct : request.source;
  if (qp.service != wanted) return "the target is another kind of queue pair";
  if (!qp.is_receiving()) return reasons::not_ready;
  if (request.pkey_index != qp.attributes.pkey_index) return reasons::other_partition;
  const std::uint64_t packet = std::min<std::uint64_t>(request.subject.length, request.mtu);
  const unsigned source = topology.device_with(request.source_gid).value_or(qp.device);
  if (packet > std::min(topology.ports[qp.device].mtu, topology.ports[source].mtu))
    return "a packet is larger than a port's MTU";
  if (qp.service == Service::ud) return request.key == qp.attributes.qkey ? nullptr : "wrong Q_Key";
  return qp.service == Service::dct ? why_dc_drops(topology, qp, request) : why_rc_drops(topology, qp, request);
}

bool fits_mtu(const QueuePair& qp, const Request& request) {
  if (qp.service == Service::ud || request.subject.length <= std::min(request.mtu, qp.mtu())) return true;
  return qp.service == Service::dct ? request.mtu <= qp.mtu() : request.mtu == qp.mtu();
}

}  // namespace

Pieces remote_window(const Memory& memory, const QueuePair& qp, const Request& request, std::uint64_t offset,
                     std::uint64_t length) {
  const Subject& subject = request.subject;
  const ibv_sge window{subject.address, static_cast<std::uint32_t>(subject.length), subject.rkey};
  return memory.resolve(qp.qp_base.pd, {&window, 1}, offset, length, remote_access(request));
}

std::optional<Refusal> admit(const Node& node, QueuePair* qp, const Request& request) {
  const Subject& subject = request.subject;
  if (qp == nullptr) return Refusal{{IBV_WC_RETRY_EXC_ERR, "the target queue pair is gone"}};
  if (const char* why = why_dropped(node, *qp, request)) {
    Refusal refusal{{IBV_WC_RETRY_EXC_ERR, why}};
    const bool is_real = node.topology().real_timeouts;
    if (request.patience_us > 0 && (qp->state < IBV_QPS_RTR || (is_real && node.is_link_dead(qp->device)))) {
      refusal.patience = std::chrono::microseconds(request.patience_us);
      refusal.outcome.longest_wait.emplace(0);
    }
    return refusal;
  }
  if (!fits_mtu(*qp, request)) return Refusal{{IBV_WC_REM_INV_REQ_ERR, reasons::other_mtu}};
  if (subject.opcode != Opcode::send) {
    if ((qp->attributes.qp_access_flags & remote_access(request)) == 0) {
      return Refusal{{IBV_WC_REM_INV_REQ_ERR, "the target queue pair does not allow this access"}};
    }
    if (qp->service == Service::rc && subject.opcode == Opcode::read) {
      // mlx5 rounds the depth up to a power of two (Linux, hw/mlx5/qp.c, log_rra_max).
      const unsigned depth = qp->attributes.max_dest_rd_atomic;
      if (depth == 0) return Refusal{{IBV_WC_REM_INV_REQ_ERR, "the target's max_dest_rd_atomic is 0"}};
      if (request.reads_in_flight > std::bit_ceil(depth))
        return Refusal{{IBV_WC_REM_INV_REQ_ERR, "more READs in flight than max_dest_rd_atomic"}};
    }
    if (request.atomic != Atomic::none && subject.address % sizeof(std::uint64_t) != 0)
      return Refusal{{IBV_WC_REM_INV_REQ_ERR, "an atomic operation is not aligned"}};
    const Pieces window = remote_window(node.memory, *qp, request, 0, subject.length);
    if (window.refusal != nullptr) return Refusal{{IBV_WC_REM_ACCESS_ERR, window.refusal}};
  }
  if (takes_receive(request) && qp->receive_queue().posted.empty()) {
    if (qp->service == Service::ud) return Refusal{{IBV_WC_RETRY_EXC_ERR, "the target has no receive posted"}};
    const Clock::duration patience =
        request.rnr_retry == 7 ? Clock::duration(std::chrono::years(1)) : request.rnr_retry * rnr_pause;
    return Refusal{{IBV_WC_RNR_RETRY_EXC_ERR, "the target has no receive posted"}, patience};
  }
  return std::nullopt;
}

}  // namespace objwire::nic
