#include "verbs/initiator.hpp"

#include "verbs/states.hpp"

namespace b::verbs {
namespace {

// The card gives up on an unreachable client in about half a second. This bounds everything else (ERR-1).
constexpr std::chrono::seconds patience{8};

// A card's limit on the READs in flight can be lower for DC than for RC. Every card allows one, and one is all that a
// DC initiator needs, since it runs one operation at a time.
constexpr uint8_t dc_read_depth = 1;

Owner<ibv_qp> create_dc_initiator(Completions& completions) {
  const Device& device = completions.device();
  if (!device.may_have_dc()) throw Error(device.name() + " has no DC");
  ibv_qp_init_attr_ex attr{.send_cq = completions.queue(),
                           .recv_cq = completions.queue(),
                           .cap = {.max_send_wr = 1, .max_send_sge = 1},
                           .qp_type = IBV_QPT_DRIVER,
                           .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                           .pd = device.domain(),
                           .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ};
  mlx5dv_qp_init_attr dc{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC};
  dc.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
  return own(mlx5dv_create_qp(device.context(), &attr, &dc), ibv_destroy_qp, "mlx5dv_create_qp");
}

}  // namespace

bool Initiator::supports_dc(Completions& completions) try {
  return create_dc_initiator(completions) != nullptr;
} catch (const Error&) {
  return false;
}

Initiator::Initiator(Completions& completions, const Port& port)
    : completions_(completions), qp_(create_dc_initiator(completions)), number_(qp_->qp_num) {
  move_to_init(qp_.get(), completions.device(), std::nullopt);
  move_dc_to_rtr(qp_.get(), completions.device(), port, false);
  move_to_rts(qp_.get(), 0, dc_read_depth);
}

Initiator::Initiator(Completions& completions, const Route& route, const QueuePairAddress& client,
                     const RcParameters& agreed)
    : completions_(completions),
      qp_(create_rc(completions.device(), completions.queue(), depth)),
      number_(qp_->qp_num) {
  move_to_init(qp_.get(), completions.device(), 0);
  move_rc_to_rtr(qp_.get(), completions.device(), route, client, agreed);
  move_to_rts(qp_.get(), agreed.psn, agreed.read_depth);
}

int Initiator::post(const Operation& operation, uint64_t id) {
  const bool write = operation.direction == Direction::get;
  const Segment& remote = operation.remote;
  ibv_sge local{reinterpret_cast<uintptr_t>(operation.local), static_cast<uint32_t>(remote.length),
                operation.local_key};
  if (!operation.destination) {
    ibv_send_wr request{.wr_id = id,
                        .sg_list = &local,
                        .num_sge = 1,
                        .opcode = write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                        .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {remote.address, remote.rkey};
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(qp_.get(), &request, &refused);
  }
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(qp_.get());
  ibv_wr_start(qp);
  qp->wr_id = id;
  qp->wr_flags = IBV_SEND_SIGNALED;
  (write ? ibv_wr_rdma_write : ibv_wr_rdma_read)(qp, remote.rkey, remote.address);
  ibv_wr_set_sge(qp, local.lkey, local.addr, local.length);
  mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), operation.destination->handle.get(),
                        operation.destination->number, completions_.device().settings().dc_key);
  return ibv_wr_complete(qp);
}

bool Initiator::run(const Operation& operation) {
  auto passage = operation.gate ? std::unique_lock(operation.gate->mutex_) : std::unique_lock<std::mutex>();
  std::unique_lock lock(mutex_);
  if (!qp_ || (operation.gate && operation.gate->shut_)) return false;
  const uint64_t id = completions_.expect(this);
  const bool posted = post(operation, id) == 0;
  lock.unlock();
  if (passage) passage.unlock();
  if (!posted) close();
  if (const auto error = completions_.wait(id, patience)) {
    close();
    throw TransferError("An RDMA operation failed: " + *error + ".");
  }
  return true;
}

void Initiator::close() {
  const std::lock_guard lock(mutex_);
  qp_.reset();
  completions_.abandon(this);
}

bool Initiator::is_open() {
  const std::lock_guard lock(mutex_);
  return qp_ != nullptr;
}

}  // namespace b::verbs
