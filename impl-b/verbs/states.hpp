// The steps from RESET to RTS, as spec/dc.md and spec/rc.md tabulate them. Private to this layer.
#pragma once

#include "verbs/check.hpp"

namespace b::verbs {

inline constexpr unsigned remote_access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
inline constexpr uint8_t min_rnr_timer = 12;

/// A DC initiator has no access flags.
inline void move_to_init(ibv_qp* qp, const Device& device, std::optional<unsigned> access) {
  ibv_qp_attr attr{.qp_state = IBV_QPS_INIT,
                   .qp_access_flags = access.value_or(0),
                   .pkey_index = device.settings().pkey_index,
                   .port_num = device.settings().port};
  check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | (access ? IBV_QP_ACCESS_FLAGS : 0)),
        "ibv_modify_qp to INIT");
}

inline void move_dc_to_rtr(ibv_qp* qp, const Device& device, const Port& port, bool is_target) {
  const Route& route = port.preferred_route();
  ibv_qp_attr attr{.qp_state = IBV_QPS_RTR,
                   .path_mtu = mtu_code(port.mtu),
                   .ah_attr = device.address_vector(route, route.address),
                   .min_rnr_timer = min_rnr_timer};
  check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | (is_target ? IBV_QP_MIN_RNR_TIMER : 0)),
        "ibv_modify_qp to RTR");
}

/// On RoCE this takes a second, and throws Unreachable, if the peer does not answer.
inline void move_rc_to_rtr(ibv_qp* qp, const Device& device, const Route& route, const QueuePairAddress& peer,
                           const RcParameters& agreed) {
  ibv_qp_attr attr{.qp_state = IBV_QPS_RTR,
                   .path_mtu = mtu_code(agreed.mtu),
                   .rq_psn = agreed.psn,
                   .dest_qp_num = peer.number,
                   .ah_attr = device.address_vector(route, peer.port),
                   .max_dest_rd_atomic = std::min(agreed.read_depth, device.reads_served()),
                   .min_rnr_timer = min_rnr_timer};
  const int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  if (const int error = ibv_modify_qp(qp, &attr, mask)) fail_look_up("ibv_modify_qp to RTR", error > 0 ? error : errno);
}

inline void move_to_rts(ibv_qp* qp, uint32_t psn, uint8_t read_depth) {
  ibv_qp_attr attr{.qp_state = IBV_QPS_RTS, .sq_psn = psn, .max_rd_atomic = read_depth, .timeout = 14, .retry_cnt = 6};
  check(ibv_modify_qp(qp, &attr,
                      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                          IBV_QP_MAX_QP_RD_ATOMIC),
        "ibv_modify_qp to RTS");
}

inline Owner<ibv_qp> create_rc(const Device& device, ibv_cq* queue, uint32_t depth) {
  ibv_qp_init_attr attr{.send_cq = queue,
                        .recv_cq = queue,
                        .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
                        .qp_type = IBV_QPT_RC};
  return own(ibv_create_qp(device.domain(), &attr), ibv_destroy_qp, "ibv_create_qp");
}

}  // namespace b::verbs
