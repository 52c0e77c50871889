// Posting work: by lists, and by the ibv_wr_* builders.
#include "abi/boundary.hpp"

using namespace objwire::nic;

namespace {

Work new_work(std::uint64_t id, unsigned flags, ibv_wr_opcode opcode, std::uint32_t rkey, std::uint64_t address,
              __be32 immediate) {
  require(opcode <= IBV_WR_RDMA_READ, "this opcode", EOPNOTSUPP);
  Work work{.id = id, .signalled = (flags & IBV_SEND_SIGNALED) != 0};
  Request& request = work.request;
  request.solicited = (flags & IBV_SEND_SOLICITED) != 0;
  request.has_immediate = opcode == IBV_WR_RDMA_WRITE_WITH_IMM || opcode == IBV_WR_SEND_WITH_IMM;
  request.immediate = request.has_immediate ? immediate : 0;
  if (opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM) {
    request.subject.opcode = Opcode::send;
  } else {
    request.subject = {
        .address = address, .rkey = rkey, .opcode = opcode == IBV_WR_RDMA_READ ? Opcode::read : Opcode::write};
  }
  return work;
}

Work new_atomic(std::uint64_t id, unsigned flags, Atomic kind, const decltype(ibv_send_wr::wr.atomic)& operands) {
  Work work = new_work(id, flags, IBV_WR_RDMA_READ, operands.rkey, operands.remote_addr, 0);
  work.request.atomic = kind;
  work.request.compare_or_add = operands.compare_add;
  work.request.swap = operands.swap;
  return work;
}

Work work_of(const ibv_send_wr& wr) {
  if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
    return new_atomic(wr.wr_id, wr.send_flags, Atomic::compare_swap, wr.wr.atomic);
  if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
    return new_atomic(wr.wr_id, wr.send_flags, Atomic::fetch_add, wr.wr.atomic);
  return new_work(wr.wr_id, wr.send_flags, wr.opcode, wr.wr.rdma.rkey, wr.wr.rdma.remote_addr, wr.imm_data);
}

void add_inline(Work& work, const void* address, std::size_t length) {
  require(length <= limits::inline_bytes - work.inline_bytes.size(), "more inline data than max_inline_data", ENOMEM);
  work.is_inline = true;
  const auto* bytes = static_cast<const char*>(address);
  work.inline_bytes.insert(work.inline_bytes.end(), bytes, bytes + length);
}

std::span<const ibv_sge> scatter_list(const ibv_sge* list, std::size_t count, std::size_t most, int code) {
  require(count <= most, "more scatter entries than the queue takes", code);
  return {list, count};
}

void aim(const QueuePair& qp, Work& work, const ibv_ah* ah, std::uint32_t target, std::uint64_t key) {
  require(ah != nullptr && ah->context->device == qp.qp_base.context->device, "the address is not of this device");
  work.route = static_cast<const AddressHandle*>(ah)->route;
  work.request.subject.target_qpn = target & mask_24_bits;
  work.request.key = key;
}

int post_send(ibv_qp* handle, ibv_send_wr* wr, ibv_send_wr** bad) {
  QueuePair& qp = QueuePair::of(handle);
  const int code = verb("ibv_post_send", [&] {
    const Node::Lock node;
    for (; wr != nullptr; wr = wr->next) {
      Work work = work_of(*wr);
      for (const ibv_sge& entry : scatter_list(wr->sg_list, wr->num_sge, qp.capacity.max_send_sge, ENOMEM)) {
        if ((wr->send_flags & IBV_SEND_INLINE) != 0) {
          add_inline(work, reinterpret_cast<const void*>(entry.addr), entry.length);
        } else {
          work.scatter.push_back(entry);
        }
      }
      if (qp.service == Service::ud) aim(qp, work, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
      node->requester.post(qp, {&work, 1});
    }
  });
  if (code != 0) *bad = wr;
  return code;
}

/// `qp` is null for a shared queue.
int post_receives(const char* call, QueuePair* qp, ReceiveQueue& queue, ibv_recv_wr* wr, ibv_recv_wr** bad) {
  const int code = verb(call, [&] {
    const Node::Lock node;
    require(qp == nullptr || (qp->state != IBV_QPS_RESET && queue.depth > 0), "the queue pair cannot take receives");
    for (; wr != nullptr; wr = wr->next) {
      const auto scatter = scatter_list(wr->sg_list, wr->num_sge, queue.max_scatter, EINVAL);
      require(queue.posted.size() < queue.depth, "the receive queue is full", ENOMEM);
      queue.posted.push_back({wr->wr_id, {scatter.begin(), scatter.end()}});
      if (qp != nullptr && qp->state == IBV_QPS_ERR) break_down(*node, *qp);
      node->responder.retry();
    }
  });
  if (code != 0) *bad = wr;
  return code;
}

/// One call between ibv_wr_start and ibv_wr_complete, which reports the first failure.
template <class Handle, class Body>
void build(const char* call, Handle* handle, Body body) {
  auto& qp = *static_cast<QueuePair*>(handle);
  if (qp.batch_error == 0) qp.batch_error = verb(call, [&] { body(qp); });
}

void begin_work(ibv_qp_ex* handle, ibv_wr_opcode opcode, std::uint32_t rkey, std::uint64_t address, __be32 immediate) {
  build("ibv_wr_complete", handle, [&](QueuePair& qp) {
    require(qp.batch.size() < qp.capacity.max_send_wr, "the batch is larger than the send queue", ENOMEM);
    qp.batch.push_back(new_work(qp.wr_id, qp.wr_flags, opcode, rkey, address, immediate));
  });
}

void begin_atomic(ibv_qp_ex* handle, Atomic kind, const decltype(ibv_send_wr::wr.atomic)& operands) {
  begin_work(handle, IBV_WR_RDMA_READ, 0, 0, 0);
  build("ibv_wr_complete", handle,
        [&](QueuePair& qp) { qp.batch.back() = new_atomic(qp.wr_id, qp.wr_flags, kind, operands); });
}

Work& current_work(QueuePair& qp) {
  require(!qp.batch.empty(), "no work request has been begun");
  return qp.batch.back();
}

void set_scatter(ibv_qp_ex* handle, std::size_t count, const ibv_sge* list) {
  build("ibv_wr_set_sge", handle, [&](QueuePair& qp) {
    const auto scatter = scatter_list(list, count, qp.capacity.max_send_sge, ENOMEM);
    require(!current_work(qp).is_inline, "the request has inline data already");
    current_work(qp).scatter.assign(scatter.begin(), scatter.end());
  });
}

void set_inline(ibv_qp_ex* handle, std::size_t count, const ibv_data_buf* list) {
  build("ibv_wr_set_inline_data", handle, [&](QueuePair& qp) {
    require(current_work(qp).scatter.empty(), "the request has a scatter list already");
    for (const ibv_data_buf& buffer : std::span(list, count)) add_inline(current_work(qp), buffer.addr, buffer.length);
  });
}

void set_dc_address(mlx5dv_qp_ex* handle, ibv_ah* ah, std::uint32_t target, std::uint64_t key) {
  build("mlx5dv_wr_set_dc_addr", handle, [&](QueuePair& qp) { aim(qp, current_work(qp), ah, target, key); });
}

void end_batch(ibv_qp_ex* handle) {
  auto& qp = *static_cast<QueuePair*>(handle);
  qp.batch.clear();
  qp.batch_error = 0;
  qp.building.unlock();
}

int complete_batch(ibv_qp_ex* handle) {
  build("ibv_wr_complete", handle, [](QueuePair& qp) { Node::Lock()->requester.post(qp, qp.batch); });
  const int code = static_cast<QueuePair*>(handle)->batch_error;
  end_batch(handle);
  return code;
}

template <CallName name, class Handle, class... Arguments>
void cannot_build(void (*&slot)(Handle*, Arguments...)) {
  slot = [](Handle* handle, Arguments...) { static_cast<QueuePair*>(handle)->batch_error = unsupported(name.text); };
}

void install_unsupported(QueuePair& qp) {
  cannot_build<"ibv_wr_atomic_write">(qp.wr_atomic_write);
  cannot_build<"ibv_wr_bind_mw">(qp.wr_bind_mw);
  cannot_build<"ibv_wr_local_inv">(qp.wr_local_inv);
  cannot_build<"ibv_wr_send_inv">(qp.wr_send_inv);
  cannot_build<"ibv_wr_send_tso">(qp.wr_send_tso);
  cannot_build<"ibv_wr_set_xrc_srqn">(qp.wr_set_xrc_srqn);
  cannot_build<"mlx5dv_wr_mr_interleaved">(qp.wr_mr_interleaved);
  cannot_build<"mlx5dv_wr_mr_list">(qp.wr_mr_list);
  cannot_build<"mlx5dv_wr_mkey_configure">(qp.wr_mkey_configure);
  cannot_build<"mlx5dv_wr_set_mkey_access_flags">(qp.wr_set_mkey_access_flags);
  cannot_build<"mlx5dv_wr_set_mkey_layout_list">(qp.wr_set_mkey_layout_list);
  cannot_build<"mlx5dv_wr_set_mkey_layout_interleaved">(qp.wr_set_mkey_layout_interleaved);
  cannot_build<"mlx5dv_wr_set_mkey_sig_block">(qp.wr_set_mkey_sig_block);
  cannot_build<"mlx5dv_wr_set_mkey_crypto">(qp.wr_set_mkey_crypto);
  cannot_build<"mlx5dv_wr_raw_wqe">(qp.wr_raw_wqe);
  cannot_build<"mlx5dv_wr_memcpy">(qp.wr_memcpy);
}

}  // namespace

void objwire::nic::install_posting(Context& context) {
  ibv_context_ops& operations = context.context.ops;
  operations.post_send = post_send;
  operations.post_recv = [](ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad) {
    return post_receives("ibv_post_recv", &QueuePair::of(qp), QueuePair::of(qp).receives, wr, bad);
  };
  operations.post_srq_recv = [](ibv_srq* srq, ibv_recv_wr* wr, ibv_recv_wr** bad) {
    return post_receives("ibv_post_srq_recv", nullptr, static_cast<SharedReceiveQueue*>(srq)->queue, wr, bad);
  };
}

void objwire::nic::install_builders(QueuePair& qp) {
  install_unsupported(qp);
  qp.wr_start = [](ibv_qp_ex* handle) { static_cast<QueuePair*>(handle)->building.lock(); };
  qp.wr_complete = complete_batch;
  qp.wr_abort = end_batch;
  qp.wr_rdma_read = [](ibv_qp_ex* handle, std::uint32_t rkey, std::uint64_t address) {
    begin_work(handle, IBV_WR_RDMA_READ, rkey, address, 0);
  };
  qp.wr_rdma_write = [](ibv_qp_ex* handle, std::uint32_t rkey, std::uint64_t address) {
    begin_work(handle, IBV_WR_RDMA_WRITE, rkey, address, 0);
  };
  qp.wr_rdma_write_imm = [](ibv_qp_ex* handle, std::uint32_t rkey, std::uint64_t address, __be32 immediate) {
    begin_work(handle, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address, immediate);
  };
  qp.wr_atomic_cmp_swp = [](ibv_qp_ex* handle, std::uint32_t rkey, std::uint64_t address, std::uint64_t compare,
                            std::uint64_t swap) {
    begin_atomic(handle, Atomic::compare_swap, {address, compare, swap, rkey});
  };
  qp.wr_atomic_fetch_add = [](ibv_qp_ex* handle, std::uint32_t rkey, std::uint64_t address, std::uint64_t add) {
    begin_atomic(handle, Atomic::fetch_add, {address, add, 0, rkey});
  };
  qp.wr_send = [](ibv_qp_ex* handle) { begin_work(handle, IBV_WR_SEND, 0, 0, 0); };
  qp.wr_send_imm = [](ibv_qp_ex* handle, __be32 immediate) {
    begin_work(handle, IBV_WR_SEND_WITH_IMM, 0, 0, immediate);
  };
  qp.wr_set_sge_list = set_scatter;
  qp.wr_set_sge = [](ibv_qp_ex* handle, std::uint32_t lkey, std::uint64_t address, std::uint32_t length) {
    const ibv_sge entry{address, length, lkey};
    set_scatter(handle, 1, &entry);
  };
  qp.wr_set_inline_data_list = set_inline;
  qp.wr_set_inline_data = [](ibv_qp_ex* handle, void* address, std::size_t length) {
    const ibv_data_buf buffer{address, length};
    set_inline(handle, 1, &buffer);
  };
  qp.wr_set_ud_addr = [](ibv_qp_ex* handle, ibv_ah* ah, std::uint32_t target, std::uint32_t qkey) {
    build("ibv_wr_set_ud_addr", handle, [&](QueuePair& own) { aim(own, current_work(own), ah, target, qkey); });
  };
  qp.wr_set_dc_addr = set_dc_address;
  // A DC initiator has one stream, whichever is named.
  qp.wr_set_dc_addr_stream = [](mlx5dv_qp_ex* handle, ibv_ah* ah, std::uint32_t target, std::uint64_t key,
                                std::uint16_t) { set_dc_address(handle, ah, target, key); };
}
