#include "rdma/target.hpp"

#include "rdma/queue_pair.hpp"

namespace objwire::rdma {

Result<std::shared_ptr<Target>> Target::create(DevicePtr device) {
  auto self = std::make_shared<Target>();
  self->completions_ =
      TRY(own(ibv_create_cq(device->context(), 2, nullptr, nullptr, 0), "cannot create a completion queue"));
  self->port_ = device->port();
  if (self->port_->sources.empty()) return fail(ErrorKind::rdma, "{} has no address", device->name());
  self->device_ = std::move(device);
  return self;
}

Result<std::shared_ptr<Target>> Target::open_dc(DevicePtr device) {
  auto self = TRY(create(std::move(device)));
  ibv_srq_init_attr attributes{.attr = {.max_wr = 1, .max_sge = 1}};
  self->receives_ = TRY(own(ibv_create_srq(self->device_->domain(), &attributes), "cannot create a receive queue"));
  self->adopt(TRY(create_dc_target(*self->device_, *self->port_, self->completions_.get(), self->receives_.get())));
  return self;
}

Result<std::shared_ptr<Target>> Target::open_rc(DevicePtr device) {
  auto self = TRY(create(std::move(device)));
  self->adopt(TRY(create_rc(*self->device_, self->completions_.get(), 1, kRemoteAccess)));
  return self;
}

void Target::adopt(Handle<ibv_qp> pair) {
  number_ = pair->qp_num;
  pair_ = pair.release();
}

Result<void> Target::connect(const RcEndpoint& peer) { return connect_rc(*device_, pair_, port_->source(), peer); }

void Target::close() {
  const std::lock_guard lock(closing_);
  const Handle<ibv_qp> pair(pair_.exchange(nullptr));
}

}  // namespace objwire::rdma
