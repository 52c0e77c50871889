// Making, changing and destroying queue pairs and shared receive queues.
#include <bit>

#include "abi/boundary.hpp"

using namespace objwire::nic;

namespace {

constexpr std::uint64_t sends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
constexpr std::uint64_t remote_accesses =
    IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ;
constexpr std::uint64_t atomics = IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
constexpr std::uint64_t window_changes = IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV;

/// The operations that mlx5 lets a queue pair declare. Posting one that the NIC lacks is what fails.
constexpr std::uint64_t operations_of(Service service) {
  return service == Service::ud ? sends
                                : sends | remote_accesses | atomics | window_changes | IBV_QP_EX_WITH_SEND_WITH_INV;
}

SharedReceiveQueue& queue_of(ibv_srq* srq) { return *static_cast<SharedReceiveQueue*>(srq); }

Service service_of(const ibv_qp_init_attr_ex& attributes, const mlx5dv_qp_init_attr* mlx5) {
  const std::uint64_t mask = mlx5 != nullptr ? mlx5->comp_mask : 0;
  require((mask & MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS) == 0, "DCI streams", EOPNOTSUPP);
  require((mask & MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS) == 0 || mlx5->send_ops_flags == 0, "mlx5 send operations",
          EOPNOTSUPP);
  constexpr std::uint32_t harmless = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE | MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE;
  require((mask & MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS) == 0 || (mlx5->create_flags & ~harmless) == 0,
          "these mlx5 creation flags", EOPNOTSUPP);
  if ((mask & MLX5DV_QP_INIT_ATTR_MASK_DC) == 0) {
    if (attributes.qp_type == IBV_QPT_UD) return Service::ud;
    require(attributes.qp_type == IBV_QPT_RC, "a type other than RC, DC or UD", EOPNOTSUPP);
    return Service::rc;
  }
  require(attributes.qp_type == IBV_QPT_DRIVER, "a DC queue pair has the type IBV_QPT_DRIVER");
  if (mlx5->dc_init_attr.dc_type == MLX5DV_DCTYPE_DCI) return Service::dci;
  require(mlx5->dc_init_attr.dc_type == MLX5DV_DCTYPE_DCT, "unknown DC type");
  require(attributes.srq != nullptr, "a DC target needs a shared receive queue");
  return Service::dct;
}

void check_creation(const ibv_context* context, const ibv_qp_init_attr_ex& attributes, Service service) {
  const std::uint32_t mask = attributes.comp_mask;
  require((mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) == 0 &&
              ((mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) == 0 || attributes.create_flags == 0),
          "these creation attributes", EOPNOTSUPP);
  require((mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) == 0 || (attributes.send_ops_flags & ~operations_of(service)) == 0,
          "these send_ops_flags", EOPNOTSUPP);
  // rdma-core, providers/mlx5/verbs.c, create_qp; and Linux, hw/mlx5/qp.c, check_qp_attr.
  require(service != Service::dct || (mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) == 0,
          "a DC target takes no send_ops_flags");
  require(service != Service::dci || (attributes.cap.max_recv_wr == 0 && attributes.cap.max_recv_sge == 0),
          "a DC initiator has no receive queue, so max_recv_wr and max_recv_sge must be 0");
  require((mask & IBV_QP_INIT_ATTR_PD) != 0 && attributes.pd != nullptr && attributes.pd->context == context,
          "a queue pair needs a protection domain of its context");
  if (attributes.send_cq == nullptr || attributes.recv_cq == nullptr) {
    // rdma-core, libibverbs/cmd_qp.c, ibv_icmd_create_qp, reads both without a check.
    complain("a queue pair needs both send_cq and recv_cq, even for DC; a card's library would crash here");
    refuse(EINVAL, "a completion queue is missing");
  }
  for (const ibv_cq* cq : {attributes.send_cq, attributes.recv_cq}) {
    require(cq->context == context, "the completion queue belongs to another context");
  }
  require(attributes.srq == nullptr || attributes.srq->context == context,
          "the receive queue belongs to another context");
}

/// The bytes of a send request that come before its data (rdma-core, providers/mlx5/verbs.c, _sq_overhead).
std::uint32_t send_overhead(const ibv_qp_init_attr_ex& attributes, Service service) {
  const bool declared = (attributes.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
  const std::uint64_t operations = declared ? attributes.send_ops_flags : operations_of(service);
  const std::uint32_t control = 16;
  const std::uint32_t address = service == Service::rc ? 0 : 48;
  if ((operations & window_changes) != 0) return control + address + 176;
  if ((operations & atomics) != 0) return control + address + 32;
  return control + address + ((operations & remote_accesses) != 0 ? 16 : 0);
}

/// A send request is a multiple of 64 bytes long, and a program gets all the room in it for inline data.
std::uint32_t send_request_size(const ibv_qp_cap& asked, std::uint32_t overhead) {
  return (overhead + std::max(asked.max_inline_data + 4, asked.max_send_sge * 16) + 63) / 64 * 64;
}

/// Depths are rounded up to powers of two, as by mlx5.
ibv_qp_cap granted(ibv_qp_cap asked, Service service, bool has_srq, std::uint32_t overhead) {
  if (service == Service::dct) return {};
  if (has_srq) asked.max_recv_wr = asked.max_recv_sge = 0;
  require(std::max(asked.max_send_wr, asked.max_recv_wr) <= limits::work_requests, "a queue is deeper than max_qp_wr");
  require(std::max(asked.max_send_sge, asked.max_recv_sge) <= limits::scatter_entries,
          "more scatter entries than max_sge");
  require(asked.max_inline_data <= limits::inline_bytes, "max_inline_data is above 828");
  for (std::uint32_t* depth : {&asked.max_send_wr, &asked.max_recv_wr})
    *depth = *depth == 0 ? 0 : std::bit_ceil(*depth);
  asked.max_send_sge = std::max(asked.max_send_sge, 1U);
  asked.max_inline_data = std::min(send_request_size(asked, overhead) - overhead - 4, limits::inline_bytes);
  if (asked.max_recv_wr > 0) asked.max_recv_sge = std::max(asked.max_recv_sge, 1U);
  return asked;
}

void count_users(const ibv_qp& qp, int change) {
  static_cast<Domain*>(qp.pd)->users += change;
  CompletionQueue::of(qp.send_cq).users += change;
  CompletionQueue::of(qp.recv_cq).users += change;
  if (qp.srq != nullptr) queue_of(qp.srq).users += change;
}

ibv_qp* create_qp(ibv_context* context, ibv_qp_init_attr_ex* attributes, mlx5dv_qp_init_attr* mlx5) {
  return verb(mlx5 != nullptr ? "mlx5dv_create_qp" : "ibv_create_qp", [&] {
    auto qp = std::make_unique<QueuePair>();
    qp->service = service_of(*attributes, mlx5);
    check_creation(context, *attributes, qp->service);
    const std::uint32_t overhead = send_overhead(*attributes, qp->service);
    const ibv_qp_cap& capacity = qp->capacity =
        granted(attributes->cap, qp->service, attributes->srq != nullptr, overhead);
    qp->pinned = PinnedPages(0, std::uint64_t{capacity.max_send_wr} * send_request_size(capacity, overhead) +
                                    std::uint64_t{capacity.max_recv_wr} * capacity.max_recv_sge * 16);
    qp->receives.depth = qp->capacity.max_recv_wr;
    qp->receives.max_scatter = qp->capacity.max_recv_sge;
    qp->device = Context::of(context).device;
    qp->signal_all = attributes->sq_sig_all != 0;
    qp->is_extended = (attributes->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
    if (qp->service == Service::dct) qp->dc_key = mlx5->dc_init_attr.dct_access_key;
    qp->qp_base = {.context = context,
                   .qp_context = attributes->qp_context,
                   .pd = attributes->pd,
                   .send_cq = attributes->send_cq,
                   .recv_cq = attributes->recv_cq,
                   .srq = attributes->srq,
                   .qp_type = attributes->qp_type};
    install_builders(*qp);

    const Node::Lock node;
    node->start();
    qp->number = node->directory.claim_qpn(node->id());
    if (qp->service != Service::dct) {
      qp->qp_base.qp_num = qp->number;
      attributes->cap = qp->capacity;
    }
    node->queue_pairs.emplace(qp->number, qp.get());
    count_users(qp->qp_base, 1);
    return &qp.release()->qp_base;
  });
}

}  // namespace

void objwire::nic::install_queue_pairs(Context& context) {
  context.create_mlx5_qp = create_qp;
  context.create_qp_ex = [](ibv_context* owner, ibv_qp_init_attr_ex* attributes) {
    return create_qp(owner, attributes, nullptr);
  };
  context.get_srq_num = [](ibv_srq* srq, std::uint32_t* number) {
    *number = srq->handle;
    return 0;
  };
}

void objwire::nic::retire(Node& node, QueuePair& qp) {
  if (qp.number == 0) return;
  reset(node, qp);
  node.queue_pairs.erase(qp.number);
  node.directory.free_qpn(std::exchange(qp.number, 0));
  node.responder.retry();
}

extern "C" {

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* given) {
  ibv_qp_init_attr_ex attributes{given->qp_context, given->send_cq,    given->recv_cq,      given->srq, given->cap,
                                 given->qp_type,    given->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  ibv_qp* qp = create_qp(pd->context, &attributes, nullptr);
  given->cap = attributes.cap;
  return qp;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) { return QueuePair::of(qp).is_extended ? &QueuePair::of(qp) : nullptr; }

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attributes, int mask) {
  return verb(__func__, [&] {
    // The kernel looks the peer up only for a connected queue pair (core/verbs.c, _ib_modify_qp).
    QueuePair& pair = QueuePair::of(qp);
    if (pair.service == Service::rc && (mask & IBV_QP_AV) != 0) resolved_route(pair.device, attributes->ah_attr);
    modify(*Node::Lock(), pair, *attributes, mask);
  });
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attributes, int mask, ibv_qp_init_attr* initial) {
  return verb(__func__, [&] {
    const Node::Lock node;
    const QueuePair& pair = QueuePair::of(qp);
    *attributes = pair.attributes;
    attributes->qp_state = attributes->cur_qp_state = pair.state;
    attributes->cap = pair.capacity;
    *initial = {qp->qp_context, qp->send_cq, qp->recv_cq, qp->srq, pair.capacity, qp->qp_type, pair.signal_all ? 1 : 0};
    if ((mask & IBV_QP_STATE) != 0) qp->state = pair.state;
  });
}

/// No order is promised among the bytes of one operation.
int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*opcode*/, std::uint32_t /*flags*/) { return 0; }

int ibv_destroy_qp(ibv_qp* qp) {
  return verb(__func__, [&] {
    retire(*Node::Lock(), QueuePair::of(qp));
    Context::of(qp->context).events.forget(qp);
    const Node::Lock node;
    count_users(*qp, -1);
    delete &QueuePair::of(qp);
  });
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* attributes) {
  return verb(__func__, [&] {
    ibv_srq_attr& size = attributes->attr;
    require(size.max_wr >= 1 && size.max_wr < limits::work_requests, "the depth is 0, or above max_srq_wr");
    require(size.max_sge <= limits::scatter_entries, "more scatter entries than max_srq_sge");
    size.max_wr = std::bit_ceil(size.max_wr + 1) - 1;
    size.max_sge = std::max(size.max_sge, 1U);
    const Node::Lock node;
    static std::uint32_t last_number = 0;
    PinnedPages pinned(0, (size.max_wr + std::uint64_t{1}) * (size.max_sge + 1) * 16);
    auto* srq = new SharedReceiveQueue{{pd->context, attributes->srq_context, pd, ++last_number},
                                       {size.max_wr, size.max_sge},
                                       0,
                                       0,
                                       std::move(pinned)};
    ++static_cast<Domain*>(pd)->users;
    return srq;
  });
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* attributes, int mask) {
  return verb(__func__, [&] {
    require((mask & ~IBV_SRQ_LIMIT) == 0, "resizing", EOPNOTSUPP);
    const Node::Lock node;
    if (mask == 0) return;
    require(attributes->srq_limit <= queue_of(srq).queue.depth, "the limit is above the depth");
    queue_of(srq).limit = attributes->srq_limit;
  });
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* attributes) {
  return verb(__func__, [&] {
    const Node::Lock node;
    *attributes = {queue_of(srq).queue.depth, queue_of(srq).queue.max_scatter, queue_of(srq).limit};
  });
}

int ibv_destroy_srq(ibv_srq* srq) {
  return verb(__func__, [&] {
    {
      const Node::Lock node;
      require(queue_of(srq).users == 0, "a queue pair uses the shared receive queue", EBUSY);
    }
    Context::of(srq->context).events.forget(srq);
    const Node::Lock node;
    --static_cast<Domain*>(srq->pd)->users;
    delete &queue_of(srq);
  });
}

}  // extern "C"
