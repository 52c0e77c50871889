#include "verbs/responder.hpp"

#include "verbs/states.hpp"

namespace b::verbs {

Responder::Responder(const Device& device, const Port& port)
    : device_(device),
      route_(port.preferred_route()),
      mtu_(port.mtu),
      completions_(own(ibv_create_cq(device.context(), 1, nullptr, nullptr, device.next_vector()), ibv_destroy_cq,
                       "ibv_create_cq")) {}

std::unique_ptr<Responder> Responder::dc_target(const Device& device, const Port& port) {
  if (!device.may_have_dc()) return nullptr;
  std::unique_ptr<Responder> self(new Responder(device, port));
  ibv_srq_init_attr receives{.attr = {.max_wr = 1, .max_sge = 1}};
  self->receives_ = own(ibv_create_srq(device.domain(), &receives), ibv_destroy_srq, "ibv_create_srq");
  ibv_qp_init_attr_ex attr{.send_cq = self->completions_.get(),
                           .recv_cq = self->completions_.get(),
                           .srq = self->receives_.get(),
                           .qp_type = IBV_QPT_DRIVER,
                           .comp_mask = IBV_QP_INIT_ATTR_PD,
                           .pd = device.domain()};
  mlx5dv_qp_init_attr dc{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC};
  dc.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
  dc.dc_init_attr.dct_access_key = device.settings().dc_key;
  self->qp_ = {mlx5dv_create_qp(device.context(), &attr, &dc), ibv_destroy_qp};
  if (!self->qp_) return nullptr;
  move_to_init(self->qp_.get(), device, remote_access);
  move_dc_to_rtr(self->qp_.get(), device, port, true);
  return self;
}

std::unique_ptr<Responder> Responder::rc_end(const Device& device, const Port& port) {
  std::unique_ptr<Responder> self(new Responder(device, port));
  self->qp_ = create_rc(device, self->completions_.get(), 1);
  move_to_init(self->qp_.get(), device, remote_access);
  return self;
}

void Responder::connect(const QueuePairAddress& server, const RcParameters& agreed) {
  move_rc_to_rtr(qp_.get(), device_, route_, server, agreed);
}

QueuePairAddress Responder::address() const { return {route_.address, qp_->qp_num}; }

bool Responder::fits(const Port& port) const {
  return port.usable() && port.preferred_route() == route_ && port.mtu == mtu_;
}

}  // namespace b::verbs
