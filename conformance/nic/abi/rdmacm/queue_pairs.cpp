// The queue pairs that RDMA CM makes and drives, and the endpoint calls that bundle everything.
#include <rdma/rdma_verbs.h>

#include "manager.hpp"

namespace objwire::nic::cm {
namespace {

/// Fills in the attributes for the move to `attributes.qp_state`, and returns their mask.
int attributes_for(const Manager& manager, const Identifier& id, ibv_qp_attr& attributes) {
  const ibv_qp_state state = attributes.qp_state;
  require(id.verbs != nullptr, "the identifier has no device");
  attributes = {.qp_state = state, .qkey = RDMA_UDP_QKEY, .port_num = 1};
  constexpr int port = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  if (id.is_datagram() && state == IBV_QPS_INIT) return port | IBV_QP_QKEY;
  if (id.is_datagram()) return IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
  if (state == IBV_QPS_ERR) return IBV_QP_STATE;

  const bool has_peer = id.state > Identifier::State::connecting;
  if (state == IBV_QPS_INIT) {
    if (has_peer) attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (has_peer && id.own.responder_resources > 0)
      attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    return port | IBV_QP_ACCESS_FLAGS;
  }
  require(has_peer && (state == IBV_QPS_RTR || state == IBV_QPS_RTS),
          "the identifier has no attributes for that state");
  if (state == IBV_QPS_RTR) {
    attributes.ah_attr = address_vector(manager, id);
    attributes.path_mtu = static_cast<ibv_mtu>(id.path.mtu);
    attributes.dest_qp_num = id.peer.qpn;
    attributes.rq_psn = id.peer.psn;
    attributes.max_dest_rd_atomic = id.own.responder_resources;
    return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
           IBV_QP_MIN_RNR_TIMER;
  }
  attributes.sq_psn = id.own.psn;
  attributes.timeout = id.ack_timeout;
  attributes.retry_cnt = id.own.retry_count;
  attributes.rnr_retry = id.peer.rnr_retry_count;
  attributes.max_rd_atomic = id.own.initiator_depth;
  return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
}

template <class Object>
Object* created(Object* object, const char* what) {
  require(object != nullptr, what, errno);
  return object;
}

ibv_pd* default_domain(Manager& manager, const Identifier& id) {
  require(id.verbs != nullptr, "the identifier has no device");
  ibv_pd*& domain = manager.domains[id.device];
  if (domain == nullptr) domain = created(ibv_alloc_pd(id.verbs), "allocate a protection domain");
  return domain;
}

/// Returns the identifier's own completion queue, which it makes if need be.
ibv_cq* own_queue(Identifier& id, ibv_comp_channel*& channel, ibv_cq*& queue, std::uint32_t depth) {
  if (channel == nullptr) channel = created(ibv_create_comp_channel(id.verbs), "create a completion channel");
  if (queue == nullptr) {
    queue = created(
        ibv_create_cq(id.verbs, static_cast<int>(std::max(depth, 1U)), static_cast<rdma_cm_id*>(&id), channel, 0),
        "create a completion queue");
  }
  return queue;
}

void destroy_own_queue(ibv_comp_channel*& channel, ibv_cq*& queue) {
  if (queue != nullptr) ibv_destroy_cq(std::exchange(queue, nullptr));
  if (channel != nullptr) ibv_destroy_comp_channel(std::exchange(channel, nullptr));
}

int set_up_endpoint(rdma_cm_id* id, const rdma_addrinfo& info, ibv_pd* pd, ibv_qp_init_attr* attributes) {
  id->qp_type = static_cast<ibv_qp_type>(info.ai_qp_type);
  if (attributes != nullptr) attributes->qp_type = id->qp_type;
  if ((info.ai_flags & RAI_PASSIVE) != 0) {
    id->pd = pd;
    if (attributes != nullptr) identifier(id).endpoint_attributes = *attributes;
    return rdma_bind_addr(id, info.ai_src_addr);
  }
  if (rdma_resolve_addr(id, info.ai_src_addr, info.ai_dst_addr, 0) != 0 || rdma_resolve_route(id, 0) != 0) return -1;
  return attributes != nullptr ? rdma_create_qp(id, pd, attributes) : 0;
}

int abandon_endpoint(rdma_cm_id* id) {
  const int code = errno;
  rdma_destroy_ep(id);
  errno = code;
  return -1;
}

}  // namespace

void move_queue_pair(const Manager& manager, const Identifier& id, ibv_qp_state state) {
  if (id.qp == nullptr) return;
  ibv_qp_attr attributes{.qp_state = state};
  const int mask = attributes_for(manager, id, attributes);
  check_verb(ibv_modify_qp(id.qp, &attributes, mask), "change a queue pair's state");
}

extern "C" {

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attributes, int* mask) {
  return locked([&](Manager& manager) { *mask = attributes_for(manager, identifier(id), *attributes); });
}

int rdma_create_qp_ex(rdma_cm_id* handle, ibv_qp_init_attr_ex* attributes) {
  return locked([&](Manager& manager) {
    Identifier& id = identifier(handle);
    if ((attributes->comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || attributes->pd == nullptr) {
      attributes->comp_mask |= IBV_QP_INIT_ATTR_PD;
      attributes->pd = id.pd != nullptr ? id.pd : default_domain(manager, id);
    }
    require(id.qp == nullptr && attributes->pd->context == id.verbs, "the queue pair is not for this identifier");
    const ibv_qp_cap& capacity = attributes->cap;
    if (attributes->send_cq == nullptr)
      attributes->send_cq = own_queue(id, id.send_cq_channel, id.send_cq, capacity.max_send_wr);
    if (attributes->recv_cq == nullptr)
      attributes->recv_cq = own_queue(id, id.recv_cq_channel, id.recv_cq, capacity.max_recv_wr);
    if (attributes->srq == nullptr) attributes->srq = id.srq;
    id.qp = created(ibv_create_qp_ex(id.verbs, attributes), "create a queue pair");
    id.pd = attributes->pd;
    move_queue_pair(manager, id, IBV_QPS_INIT);
    if (!id.is_datagram()) return;
    move_queue_pair(manager, id, IBV_QPS_RTR);
    move_queue_pair(manager, id, IBV_QPS_RTS);
  });
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* given) {
  ibv_qp_init_attr_ex attributes{given->qp_context, given->send_cq,    given->recv_cq,      given->srq, given->cap,
                                 given->qp_type,    given->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  const int status = rdma_create_qp_ex(id, &attributes);
  *given = {given->qp_context, attributes.send_cq, attributes.recv_cq, attributes.srq,
            attributes.cap,    given->qp_type,     given->sq_sig_all};
  return status;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  if (id->qp != nullptr) ibv_destroy_qp(id->qp);
  locked([&](Manager&) { id->qp = nullptr; });
  destroy_own_queue(id->send_cq_channel, id->send_cq);
  destroy_own_queue(id->recv_cq_channel, id->recv_cq);
}

int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attributes) {
  return locked([&](Manager& manager) {
    require(id->srq == nullptr, "the identifier has a shared receive queue already");
    id->pd = pd != nullptr ? pd : default_domain(manager, identifier(id));
    id->srq = created(ibv_create_srq(id->pd, attributes), "create a shared receive queue");
  });
}

void rdma_destroy_srq(rdma_cm_id* id) { ibv_destroy_srq(std::exchange(id->srq, nullptr)); }

int rdma_create_ep(rdma_cm_id** result, rdma_addrinfo* info, ibv_pd* pd, ibv_qp_init_attr* attributes) {
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(nullptr, &id, nullptr, static_cast<rdma_port_space>(info->ai_port_space)) != 0) return -1;
  if (set_up_endpoint(id, *info, pd, attributes) != 0) return abandon_endpoint(id);
  *result = id;
  return 0;
}

void rdma_destroy_ep(rdma_cm_id* id) {
  rdma_destroy_qp(id);
  if (id->srq != nullptr) rdma_destroy_srq(id);
  rdma_destroy_id(id);
}

// The listener's channel also has the events of requests that were abandoned before the program took them.
int rdma_get_request(rdma_cm_id* listener, rdma_cm_id** result) {
  if (!identifier(listener).is_synchronous) {
    errno = EINVAL;
    return -1;
  }
  rdma_cm_event* event = nullptr;
  while (event == nullptr || event->event != RDMA_CM_EVENT_CONNECT_REQUEST) {
    rdma_ack_cm_event(event);
    if (rdma_get_cm_event(listener->channel, &event) != 0) return -1;
  }
  rdma_cm_id* id = event->id;
  id->event = event;
  auto attributes = identifier(listener).endpoint_attributes;
  if (rdma_migrate_id(id, nullptr) != 0 || (attributes && rdma_create_qp(id, listener->pd, &*attributes) != 0))
    return abandon_endpoint(id);
  *result = id;
  return 0;
}

}  // extern "C"
}  // namespace objwire::nic::cm
