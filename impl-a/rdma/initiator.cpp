#include "rdma/initiator.hpp"

#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <poll.h>

#include <array>

#include "rdma/queue_pair.hpp"

namespace objwire::rdma {
namespace {

constexpr std::uint32_t kDcDepth = 32;
constexpr std::uint32_t kRcDepth = 128;
constexpr std::uint64_t kBriefOperation = 64 * kKiB;
// How soon the thread on the channel notices that another has closed the queue pair.
constexpr Duration kCloseLatency{50};

std::uintptr_t address_of(Bytes bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); }

}  // namespace

Result<std::unique_ptr<Initiator>> Initiator::create(DevicePtr device, std::uint32_t depth) {
  auto self = std::make_unique<Initiator>();
  ibv_context* context = device->context();
  self->device_ = std::move(device);
  self->depth_ = depth;
  self->channel_ = TRY(own(ibv_create_comp_channel(context), "cannot create a completion channel"));
  TRY(check(fcntl(self->channel_->fd, F_SETFL, O_NONBLOCK), "cannot configure a completion channel"));
  self->completions_ = TRY(own(ibv_create_cq(context, static_cast<int>(depth), nullptr, self->channel_.get(),
                                             self->device_->next_completion_vector()),
                               "cannot create a completion queue"));
  return self;
}

Result<std::unique_ptr<Initiator>> Initiator::open_dc(DevicePtr device) {
  auto self = TRY(create(std::move(device), kDcDepth));
  self->port_ = self->device_->port();
  self->pair_ = TRY(create_dc_initiator(*self->device_, *self->port_, self->completions_.get(), kDcDepth));
  return self;
}

Result<std::unique_ptr<Initiator>> Initiator::open_rc(DevicePtr device) {
  auto self = TRY(create(std::move(device), kRcDepth));
  self->pair_ = TRY(create_rc(*self->device_, self->completions_.get(), kRcDepth, 0));
  self->number_ = self->pair_->qp_num;
  return self;
}

Result<void> Initiator::connect(const Source& from, const RcEndpoint& peer) {
  return connect_rc(*device_, pair_.get(), from, peer);
}

void Initiator::aim(std::shared_ptr<ibv_ah> handle, std::uint32_t dctn) {
  handle_ = std::move(handle);
  dctn_ = dctn;
}

int Initiator::post_dc(const Operation& operation) {
  ibv_qp_ex* pair = ibv_qp_to_qp_ex(pair_.get());
  ibv_wr_start(pair);
  pair->wr_id = 0;
  pair->wr_flags = IBV_SEND_SIGNALED;
  const auto verb = operation.direction == Direction::get ? ibv_wr_rdma_write : ibv_wr_rdma_read;
  verb(pair, operation.rkey, operation.remote_address);
  ibv_wr_set_sge(pair, operation.local_key, address_of(operation.local),
                 static_cast<std::uint32_t>(operation.local.size()));
  mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(pair), handle_.get(), dctn_, device_->config().dc_key);
  return ibv_wr_complete(pair);
}

int Initiator::post_rc(const Operation& operation) {
  ibv_sge local{address_of(operation.local), static_cast<std::uint32_t>(operation.local.size()), operation.local_key};
  ibv_send_wr request{.sg_list = &local,
                      .num_sge = 1,
                      .opcode = operation.direction == Direction::get ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {operation.remote_address, operation.rkey};
  ibv_send_wr* rejected = nullptr;
  return ibv_post_send(pair_.get(), &request, &rejected);
}

Result<Initiator::Ticket> Initiator::post(const Operation& operation, Duration patience) {
  Lock lock(mutex_);
  while (pair_ && in_flight_.size() >= depth_) TRY(wait(lock, succeeded_ + 1, patience));
  if (pair_) {
    const auto posted = check(handle_ ? post_dc(operation) : post_rc(operation), "cannot post an operation");
    if (!posted) close_locked(posted.error().message);
  }
  if (!pair_) return Error{ErrorKind::rdma, failure_};
  if (in_flight_.empty()) progress_ = Clock::now();
  in_flight_.push_back(operation);
  return succeeded_ + in_flight_.size();
}

Result<void> Initiator::wait(Ticket ticket, Duration patience) {
  Lock lock(mutex_);
  return wait(lock, ticket, patience);
}

Result<void> Initiator::wait(Lock& lock, Ticket ticket, Duration patience) {
  while (succeeded_ < ticket) {
    if (!pair_) return Error{ErrorKind::rdma, failure_};
    if (sleeper_) {
      changed_.wait_for(lock, patience);
    } else if (collect()) {
      continue;
    } else if (Clock::now() >= progress_ + patience) {
      close_locked(fmt::format("no operation completed for {} ms", patience.count()));
    } else {
      sleep_on_channel(lock, progress_ + patience);
    }
  }
  return {};
}

// Takes the completions that are ready, and says whether there were any.
bool Initiator::collect() {
  std::array<ibv_wc, 16> ready{};
  const int count = ibv_poll_cq(completions_.get(), ready.size(), ready.data());
  if (count < 0) close_locked("cannot poll a completion queue");
  for (int i = 0; i < count && pair_; ++i) {
    const Operation& operation = in_flight_.front();
    if (ready[i].status != IBV_WC_SUCCESS) {
      close_locked(ibv_wc_status_str(ready[i].status));
    } else if (operation.direction == Direction::put && ready[i].byte_len != operation.local.size()) {
      close_locked("a READ returned too few bytes");
    } else {
      in_flight_.pop_front();
      ++succeeded_;
      progress_ = Clock::now();
    }
  }
  if (count != 0) changed_.notify_all();
  return count != 0;
}

void Initiator::sleep_on_channel(Lock& lock, Clock::time_point until) {
  // Only a lone small operation ends soon enough for polling to pay, and then no other thread wants the lock.
  const bool brief = in_flight_.size() == 1 && in_flight_.front().local.size() <= kBriefOperation;
  if (brief && busy_wait_.poll([this] { return collect(); })) return;
  if (ibv_req_notify_cq(completions_.get(), 0) != 0) return close_locked("cannot arm a completion queue");
  if (collect()) return;
  sleeper_ = true;
  lock.unlock();
  std::ignore = Deadline{until, kCloseLatency}.wait_for(channel_->fd, POLLIN);
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  if (ibv_get_cq_event(channel_.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
  lock.lock();
  sleeper_ = false;
  if (brief) busy_wait_.woke();
  changed_.notify_all();
}

void Initiator::close(const char* reason) {
  const Lock lock(mutex_);
  close_locked(reason);
}

bool Initiator::closed() const {
  const Lock lock(mutex_);
  return !pair_;
}

// Destroying the queue pair is what guarantees that the card touches local memory no more (CON-1).
void Initiator::close_locked(std::string reason) {
  if (!pair_) return;
  pair_.reset();
  failure_ = std::move(reason);
  changed_.notify_all();
}

}  // namespace objwire::rdma
