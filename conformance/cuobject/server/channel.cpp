#include "server/channel.hpp"

#include <infiniband/mlx5dv.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/failure.hpp"

namespace objwire::cuobject {

Channel::Channel(const Device& device, const cuObjRDMATunableParam& settings) : device_(device), settings_(settings) {
  ibv_context* const context = device.context.get();
  cq_.reset(created(ibv_create_cq(context, static_cast<int>(settings.cq_depth), nullptr, nullptr, 0), "ibv_create_cq"));

  ibv_qp_init_attr_ex attributes{};
  attributes.qp_type = IBV_QPT_DRIVER;
  attributes.send_cq = cq_.get();
  attributes.recv_cq = cq_.get();
  attributes.cap.max_send_wr = settings.cq_depth;
  attributes.cap.max_send_sge = settings.max_sge;
  attributes.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  attributes.pd = device.pd.get();
  attributes.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
  mlx5dv_qp_init_attr dc{};
  dc.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC;
  dc.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
  qp_.reset(created(mlx5dv_create_qp(context, &attributes, &dc), "mlx5dv_create_qp"));
  make_ready();
}

ibv_ah_attr Channel::local_route() const {
  ibv_ah_attr route{};
  route.port_num = device_.port;
  route.sl = static_cast<std::uint8_t>(settings_.service_level);
  route.is_global = 1;
  route.grh.sgid_index = device_.gid_index;
  route.grh.hop_limit = static_cast<std::uint8_t>(settings_.hop_limit);
  route.grh.traffic_class = static_cast<std::uint8_t>(settings_.traffic_class);
  return route;
}

void Channel::make_ready() {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.port_num = device_.port;
  attributes.pkey_index = static_cast<std::uint16_t>(settings_.pkey_index);
  check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT), "ibv_modify_qp to INIT");

  attributes.qp_state = IBV_QPS_RTR;
  attributes.path_mtu = device_.mtu;
  attributes.ah_attr = local_route();
  check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU), "ibv_modify_qp to RTR");

  attributes.qp_state = IBV_QPS_RTS;
  attributes.timeout = settings_.timeout;
  attributes.retry_cnt = settings_.retry_cnt;
  attributes.max_rd_atomic = static_cast<std::uint8_t>(settings_.max_rd_atomic);
  const int sending = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
  check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | sending), "ibv_modify_qp to RTS");
}

void Channel::reset() {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RESET;
  check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE), "ibv_modify_qp to RESET");
  pending_.clear();
  make_ready();
}

void Channel::post(const Transfer& transfer) {
  require(pending_.size() < settings_.cq_depth, "the channel already has cq_depth transfers pending");
  const Token& token = transfer.token;
  ibv_ah_attr route = local_route();
  route.dlid = token.lid;
  route.is_global = token.is_global ? 1 : 0;
  std::ranges::copy(token.gid, route.grh.dgid.raw);
  Owned<ibv_ah> address(created(ibv_create_ah(device_.pd.get(), &route), "ibv_create_ah"));
  pending_.push_back({std::move(address), transfer.async_handle});

  ibv_qp_ex* const qp = ibv_qp_to_qp_ex(qp_.get());
  ibv_wr_start(qp);
  qp->wr_id = 0;
  qp->wr_flags = IBV_SEND_SIGNALED;
  if (transfer.operation == CUOBJ_GET) {
    ibv_wr_rdma_write(qp, token.rkey, transfer.remote_address);
  } else {
    ibv_wr_rdma_read(qp, token.rkey, transfer.remote_address);
  }
  mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), pending_.back().address.get(), token.dctn, settings_.dc_key);
  ibv_wr_set_sge_list(qp, transfer.local.size(), transfer.local.data());
  const int result = ibv_wr_complete(qp);
  if (result != 0) pending_.pop_back();
  check(result, "ibv_wr_complete");
}

std::optional<cuObjAsyncEvent_t> Channel::take_completion() {
  if (pending_.empty()) return std::nullopt;
  ibv_wc completion{};
  const int count = ibv_poll_cq(cq_.get(), 1, &completion);
  require(count >= 0, "ibv_poll_cq failed");
  if (count == 0) return std::nullopt;

  // Every transfer is signalled, and a send queue completes in order.
  const cuObjAsyncEvent_t event{pending_.front().async_handle, completion.status};
  pending_.pop_front();
  if (completion.status != IBV_WC_SUCCESS && settings_.qp_reset_on_failure) reset();
  return event;
}

ibv_wc_status Channel::wait(std::uint32_t first_pause_ns) {
  using namespace std::chrono_literals;
  std::chrono::nanoseconds pause(first_pause_ns);
  while (true) {
    if (const auto event = take_completion()) return static_cast<ibv_wc_status>(event->status);
    std::this_thread::sleep_for(pause);
    // The emulated NIC moves bytes with the same cores, so many threads that poll hard would starve it.
    if (pause < 1ms) pause += pause / 4 + 1us;
  }
}

}  // namespace objwire::cuobject
