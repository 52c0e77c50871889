// Queue pairs, with the attributes of spec/dc.md and spec/rc.md.
#include <fcntl.h>
#include <poll.h>

#include <bit>
#include <map>
#include <tuple>

#include "io/verbs_handles.hpp"

namespace objwire::io {
namespace {

constexpr std::uint8_t rnr_timer = 12;
constexpr int rts_mask = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;

void move_to(ibv_qp* queue_pair, ibv_qp_state state, ibv_qp_attr attributes, int mask) {
  attributes.qp_state = state;
  check(ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | mask), "change the state of a queue pair");
}

// A DC initiator takes no access flags.
void move_to_init(ibv_qp* queue_pair, const Device::Handles& device, std::optional<RemoteAccess> access) {
  const auto flags = static_cast<unsigned>(access_flags(access.value_or(RemoteAccess::none)));
  move_to(queue_pair, IBV_QPS_INIT,
          {.qp_access_flags = flags, .pkey_index = device.options.pkey_index, .port_num = device.options.port},
          IBV_QP_PKEY_INDEX | IBV_QP_PORT | (access ? IBV_QP_ACCESS_FLAGS : 0));
}

void move_to_rts(ibv_qp* queue_pair, const Device::Handles& device, std::uint32_t psn, std::uint8_t read_depth) {
  move_to(queue_pair, IBV_QPS_RTS,
          {.sq_psn = psn, .max_rd_atomic = read_depth, .timeout = device.options.ack_timeout, .retry_cnt = 6},
          rts_mask);
}

// DC has a limit of its own on READs in flight, which older versions of rdma-core do not report.
void start_dc_initiator(ibv_qp* initiator, const Device::Handles& device) {
  for (std::uint8_t depth = device.read_depth;; depth /= 2) {
    try {
      return move_to_rts(initiator, device, 0, depth);
    } catch (const Error&) {
      if (depth == 1) throw;
    }
  }
}

ibv_qp_attr dc_path(const Device::Handles& device, Family family) {
  return {.path_mtu = device.port.active_mtu,
          .ah_attr = device.route(family, device.source(family).address),
          .min_rnr_timer = rnr_timer};
}

ibv_qp* create_dc(const Device::Handles& device, ibv_qp_init_attr_ex attributes, mlx5dv_dc_type type) {
  if (!device.has_dc) throw Error(device.name + " has no DC transport");
  attributes.qp_type = IBV_QPT_DRIVER;
  attributes.comp_mask |= IBV_QP_INIT_ATTR_PD;
  attributes.pd = device.domain.get();
  mlx5dv_qp_init_attr dc{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC};
  dc.dc_init_attr.dc_type = type;
  if (type == MLX5DV_DCTYPE_DCT) dc.dc_init_attr.dct_access_key = device.options.dc_key;
  return made(mlx5dv_create_qp(device.context.get(), &attributes, &dc), "make a DC queue pair");
}

}  // namespace

struct DcTarget::State {
  std::shared_ptr<Device> device;
  Owned<ibv_cq, ibv_destroy_cq> completions;
  Owned<ibv_srq, ibv_destroy_srq> receives;
  Owned<ibv_qp, ibv_destroy_qp> target;
  wire::QueuePairAddress address;
};

DcTarget::DcTarget(std::shared_ptr<Device> device, Family family, RemoteAccess access)
    : state_(std::make_unique<State>(std::move(device))) {
  const Device::Handles& handles = state_->device->handles();
  ibv_cq* queue = made(ibv_create_cq(handles.context.get(), 1, nullptr, nullptr, 0), "make a completion queue");
  state_->completions.reset(queue);
  ibv_srq_init_attr receives{.attr = {.max_wr = 1, .max_sge = 1}};
  state_->receives.reset(made(ibv_create_srq(handles.domain.get(), &receives), "make a shared receive queue"));
  ibv_qp* target =
      create_dc(handles, {.send_cq = queue, .recv_cq = queue, .srq = state_->receives.get()}, MLX5DV_DCTYPE_DCT);
  state_->target.reset(target);
  move_to_init(target, handles, access);
  move_to(target, IBV_QPS_RTR, dc_path(handles, family), IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER);
  state_->address = handles.source(family).address;
  state_->address.number = target->qp_num;
}
DcTarget::DcTarget(DcTarget&&) noexcept = default;
DcTarget& DcTarget::operator=(DcTarget&&) noexcept = default;
DcTarget::~DcTarget() = default;

const wire::QueuePairAddress& DcTarget::address() const { return state_->address; }

struct QueuePair::State {
  State(std::shared_ptr<Device> owner, Family own_family) : device(std::move(owner)), family(own_family) {
    ibv_context* context = device->handles().context.get();
    address = device->handles().source(family).address;
    channel.reset(made(ibv_create_comp_channel(context), "make a completion channel"));
    if (fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0) fail("cannot set up a completion channel");
    completions.reset(made(ibv_create_cq(context, depth, nullptr, channel.get(), 0), "make a completion queue"));
  }

  ibv_ah* route_to(const wire::QueuePairAddress& target) {
    auto& handle = routes[{target.lid, target.global, target.gid}];
    if (!handle) {
      ibv_ah_attr attributes = device->handles().route(family_of(target), target);
      handle.reset(made(ibv_create_ah(device->handles().domain.get(), &attributes), "make an address handle"));
    }
    return handle.get();
  }

  std::optional<unsigned> poll() {
    ibv_wc completion{};
    const int count = ibv_poll_cq(completions.get(), 1, &completion);
    if (count < 0) throw Error("cannot poll a completion queue");
    return count == 0 ? std::nullopt : std::optional<unsigned>(completion.status);
  }

  std::shared_ptr<Device> device;
  Family family;
  wire::QueuePairAddress address;
  Owned<ibv_comp_channel, ibv_destroy_comp_channel> channel;
  Owned<ibv_cq, ibv_destroy_cq> completions;
  std::map<std::tuple<std::uint16_t, bool, wire::Gid>, Owned<ibv_ah, ibv_destroy_ah>> routes;
  Owned<ibv_qp, ibv_destroy_qp> queue_pair;
};

QueuePair QueuePair::dc_initiator(std::shared_ptr<Device> device) {
  const Device::Handles& handles = device->handles();
  const Family family = device->address(Family::ipv4) ? Family::ipv4 : Family::ipv6;
  auto state = std::make_unique<State>(std::move(device), family);
  ibv_qp* initiator = create_dc(handles,
                                {.send_cq = state->completions.get(),
                                 .recv_cq = state->completions.get(),
                                 .cap = {.max_send_wr = depth, .max_send_sge = 1},
                                 .comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                 .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ},
                                MLX5DV_DCTYPE_DCI);
  state->queue_pair.reset(initiator);
  move_to_init(initiator, handles, std::nullopt);
  move_to(initiator, IBV_QPS_RTR, dc_path(handles, family), IBV_QP_AV | IBV_QP_PATH_MTU);
  start_dc_initiator(initiator, handles);
  return QueuePair(std::move(state));
}

QueuePair QueuePair::rc(std::shared_ptr<Device> device, Family family, RemoteAccess access) {
  const Device::Handles& handles = device->handles();
  auto state = std::make_unique<State>(std::move(device), family);
  ibv_qp_init_attr attributes{.send_cq = state->completions.get(),
                              .recv_cq = state->completions.get(),
                              .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
                              .qp_type = IBV_QPT_RC};
  state->queue_pair.reset(made(ibv_create_qp(handles.domain.get(), &attributes), "make an RC queue pair"));
  move_to_init(state->queue_pair.get(), handles, access);
  return QueuePair(std::move(state));
}

QueuePair::QueuePair(std::unique_ptr<State> state) : state_(std::move(state)) {
  state_->address.number = state_->queue_pair->qp_num;
}
QueuePair::QueuePair(QueuePair&&) noexcept = default;
QueuePair& QueuePair::operator=(QueuePair&&) noexcept = default;
QueuePair::~QueuePair() = default;

const wire::QueuePairAddress& QueuePair::address() const { return state_->address; }

void QueuePair::connect(const RcParameters& parameters) {
  move_to(
      state_->queue_pair.get(), IBV_QPS_RTR,
      {.path_mtu = static_cast<ibv_mtu>(std::countr_zero(parameters.mtu) - 7),
       .rq_psn = parameters.psn,
       .dest_qp_num = parameters.peer.number,
       .ah_attr = state_->device->handles().route(state_->family, parameters.peer),
       .max_dest_rd_atomic = parameters.read_depth,
       .min_rnr_timer = rnr_timer},
      IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move_to_rts(state_->queue_pair.get(), state_->device->handles(), parameters.psn, parameters.read_depth);
}

void QueuePair::post(const WorkRequest& request) {
  const trace::Segment& remote = request.remote;
  ibv_sge local{request.local->segment().address + request.local_offset, static_cast<std::uint32_t>(remote.length),
                request.local->lkey()};
  if (!request.dc_target) {
    ibv_send_wr work{.sg_list = &local,
                     .num_sge = 1,
                     .opcode = request.write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                     .send_flags = IBV_SEND_SIGNALED};
    work.wr.rdma = {remote.address, remote.rkey};
    ibv_send_wr* refused = nullptr;
    return check(ibv_post_send(state_->queue_pair.get(), &work, &refused), "post an operation");
  }
  ibv_ah* route = state_->route_to(*request.dc_target);
  ibv_qp_ex* initiator = ibv_qp_to_qp_ex(state_->queue_pair.get());
  ibv_wr_start(initiator);
  initiator->wr_flags = IBV_SEND_SIGNALED;
  (request.write ? ibv_wr_rdma_write : ibv_wr_rdma_read)(initiator, remote.rkey, remote.address);
  ibv_wr_set_sge(initiator, local.lkey, local.addr, local.length);
  mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(initiator), route, request.dc_target->number,
                        state_->device->handles().options.dc_key);
  check(ibv_wr_complete(initiator), "post an operation");
}

std::optional<unsigned> QueuePair::complete(Deadline deadline) {
  while (true) {
    if (const auto status = state_->poll()) return status;
    check(ibv_req_notify_cq(state_->completions.get(), 0), "ask for a completion event");
    if (const auto status = state_->poll()) return status;
    if (!wait_for_fd(state_->channel->fd, POLLIN, deadline)) return std::nullopt;
    ibv_cq* queue = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(state_->channel.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
  }
}

}  // namespace objwire::io
