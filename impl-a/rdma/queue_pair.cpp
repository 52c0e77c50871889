#include "rdma/queue_pair.hpp"

#include <infiniband/mlx5dv.h>

#include <bit>

namespace objwire::rdma {
namespace {

constexpr std::uint8_t kMinRnrTimer = 12;
constexpr std::uint8_t kAckTimeout = 14;
constexpr std::uint8_t kRetries = 6;  // Soft-RoCE takes 7 to mean for ever.

ibv_mtu to_verbs(std::uint32_t mtu) { return static_cast<ibv_mtu>(std::countr_zero(mtu) - 7); }

Result<void> to_init(const Device& device, ibv_qp* pair, std::optional<unsigned> access) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                         .qp_access_flags = access.value_or(0),
                         .pkey_index = device.config().pkey_index,
                         .port_num = device.config().port};
  const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | (access ? IBV_QP_ACCESS_FLAGS : 0);
  return check(ibv_modify_qp(pair, &attributes, mask), "cannot move a queue pair to INIT");
}

Result<void> to_rtr(ibv_qp* pair, const ibv_ah_attr& route, const RcEndpoint& peer, int more_mask) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR,
                         .path_mtu = to_verbs(peer.mtu),
                         .rq_psn = peer.psn,
                         .dest_qp_num = peer.qpn,
                         .ah_attr = route,
                         .max_dest_rd_atomic = peer.read_depth,
                         .min_rnr_timer = kMinRnrTimer};
  return check(ibv_modify_qp(pair, &attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | more_mask),
               "cannot move a queue pair to RTR");
}

Result<void> dc_to_rtr(const Device& device, const Port& port, ibv_qp* pair, int more_mask) {
  if (port.sources.empty()) return fail(ErrorKind::rdma, "{} has no address", device.name());
  return to_rtr(pair, device.route(port.source(), port.source().address), {.mtu = port.mtu}, more_mask);
}

Result<void> to_rts(ibv_qp* pair, std::uint32_t psn, std::uint8_t read_depth) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
                         .sq_psn = psn,
                         .max_rd_atomic = read_depth,
                         .timeout = kAckTimeout,
                         .retry_cnt = kRetries};
  const int mask =
      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
  return check(ibv_modify_qp(pair, &attributes, mask), "cannot move a queue pair to RTS");
}

Result<Handle<ibv_qp>> create_dc(const Device& device, ibv_cq* completions, ibv_qp_init_attr_ex attributes,
                                 mlx5dv_dc_type type) {
  attributes.send_cq = attributes.recv_cq = completions;
  attributes.qp_type = IBV_QPT_DRIVER;
  attributes.comp_mask |= IBV_QP_INIT_ATTR_PD;
  attributes.pd = device.domain();
  mlx5dv_qp_init_attr dc{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC};
  dc.dc_init_attr.dc_type = type;
  if (type == MLX5DV_DCTYPE_DCT) dc.dc_init_attr.dct_access_key = device.config().dc_key;
  return own(mlx5dv_create_qp(device.context(), &attributes, &dc), "cannot create a DC queue pair");
}

}  // namespace

Result<Handle<ibv_qp>> create_dc_target(const Device& device, const Port& port, ibv_cq* completions,
                                        ibv_srq* receives) {
  auto pair = TRY(create_dc(device, completions, {.srq = receives}, MLX5DV_DCTYPE_DCT));
  TRY(to_init(device, pair.get(), kRemoteAccess));
  TRY(dc_to_rtr(device, port, pair.get(), IBV_QP_MIN_RNR_TIMER));
  return pair;
}

Result<Handle<ibv_qp>> create_dc_initiator(const Device& device, const Port& port, ibv_cq* completions,
                                           std::uint32_t depth) {
  const ibv_qp_init_attr_ex attributes{.cap = {.max_send_wr = depth, .max_send_sge = 1},
                                       .comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                       .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ};
  auto pair = TRY(create_dc(device, completions, attributes, MLX5DV_DCTYPE_DCI));
  TRY(to_init(device, pair.get(), std::nullopt));
  TRY(dc_to_rtr(device, port, pair.get(), 0));
  // A DC initiator's limit on READs can be lower than the device's, and older libraries cannot ask for it.
  for (std::uint8_t reads = device.read_depth();; reads /= 2) {
    const auto ready = to_rts(pair.get(), 0, reads);
    if (ready) return pair;
    if (reads <= 1) return ready.error();
  }
}

Result<Handle<ibv_qp>> create_rc(const Device& device, ibv_cq* completions, std::uint32_t depth, unsigned access) {
  ibv_qp_init_attr attributes{.send_cq = completions,
                              .recv_cq = completions,
                              .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
                              .qp_type = IBV_QPT_RC};
  auto pair = TRY(own(ibv_create_qp(device.domain(), &attributes), "cannot create an RC queue pair"));
  TRY(to_init(device, pair.get(), access));
  return pair;
}

Result<void> connect_rc(const Device& device, ibv_qp* pair, const Source& from, const RcEndpoint& peer) {
  TRY(to_rtr(pair, device.route(from, peer.port), peer,
             IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  return to_rts(pair, peer.psn, peer.read_depth);
}

}  // namespace objwire::rdma
