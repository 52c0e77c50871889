#include "rig/rig.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <string_view>

namespace rig {
namespace {

constexpr std::size_t period = 251;  // A prime, so that no misplaced page or packet goes unseen.

unsigned char pattern(int seed, std::size_t position) {
  return static_cast<unsigned char>((position + seed * 37U) % period);
}

bool has_pattern(std::span<const unsigned char> bytes, int seed, std::size_t from) {
  for (std::size_t at = 0; at < std::min(period, bytes.size()); ++at) {
    if (bytes[at] != pattern(seed, from + at)) return false;
  }
  return bytes.size() <= period || std::memcmp(bytes.data(), bytes.data() + period, bytes.size() - period) == 0;
}

ibv_context* open_device(int index) {
  int count = 0;
  ibv_device** devices = ibv_get_device_list(&count);
  REQUIRE_MESSAGE(count > index, "these tests need two RDMA devices");
  ibv_context* context = ibv_open_device(devices[index]);
  ibv_free_device_list(devices);
  return context;
}

int post_with_builders(Endpoint& from, const Operation& operation) {
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(from.qp.get());
  ibv_wr_start(qp);
  qp->wr_id = operation.id;
  qp->wr_flags = operation.flags;
  if (operation.opcode == IBV_WR_SEND) {
    ibv_wr_send(qp);
  } else {
    (operation.opcode == IBV_WR_RDMA_READ ? ibv_wr_rdma_read : ibv_wr_rdma_write)(qp, operation.remote.lkey,
                                                                                  operation.remote.addr);
  }
  if (from.ah)
    mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), from.ah.get(), from.attributes.dest_qp_num, from.key);
  ibv_wr_set_sge_list(qp, operation.local.size(), operation.local.data());
  return ibv_wr_complete(qp);
}

}  // namespace

bool is_readable(int fd, int wait_ms) {
  pollfd wanted{fd, POLLIN, 0};
  return ::poll(&wanted, 1, wait_ms) == 1;
}

void await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(patience_ms);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the condition never held");
    ::sched_yield();
  }
}

Host::Host(int device)
    : context(own(open_device(device), ibv_close_device)), pd(own(ibv_alloc_pd(context.get()), ibv_dealloc_pd)) {
  REQUIRE(ibv_query_port(context.get(), 1, &port) == 0);
  for (ibv_gid_entry entry{}; port.link_layer == IBV_LINK_LAYER_ETHERNET; ++gid_index) {
    REQUIRE(ibv_query_gid_ex(context.get(), 1, gid_index, &entry, 0) == 0);
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V2 && entry.gid.raw[0] == 0) break;
  }
}

bool Host::is_emulated() const {
  ibv_device_attr attributes{};
  REQUIRE(ibv_query_device(context.get(), &attributes) == 0);
  return std::string_view(attributes.fw_ver).ends_with("objwire");
}

ibv_gid Host::gid(int index) const {
  ibv_gid found{};
  REQUIRE(ibv_query_gid(context.get(), 1, index < 0 ? gid_index : index, &found) == 0);
  return found;
}

ibv_ah_attr Host::route_to(const ibv_gid& target) const {
  return {.grh = {.dgid = target, .sgid_index = static_cast<std::uint8_t>(gid_index), .hop_limit = 8},
          .is_global = 1,
          .port_num = 1};
}

ibv_event_type Host::next_event() const {
  ibv_async_event event{};
  REQUIRE(is_readable(context->async_fd));
  REQUIRE(ibv_get_async_event(context.get(), &event) == 0);
  ibv_ack_async_event(&event);
  return event.event_type;
}

Buffer::Buffer(const Host& host, std::size_t size, int seed, int access) : seed_(seed) {
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  bytes = {static_cast<unsigned char*>(pages), size};
  for (std::size_t at = 0; at < std::min(period, size); ++at) bytes[at] = pattern(seed, at);
  for (std::size_t done = period; done < size; done *= 2) std::memcpy(&bytes[done], pages, std::min(done, size - done));
  expose(host.pd.get(), 0, size, access);
}

Buffer::~Buffer() {
  mr.reset();
  if (!bytes.empty()) ::munmap(bytes.data(), bytes.size());
}

void Buffer::expose(ibv_pd* pd, std::size_t offset, std::size_t length, int access) {
  mr.reset();
  mr = own(ibv_reg_mr(pd, &bytes[offset], length, access), ibv_dereg_mr);
  key = mr->rkey;
}

bool Buffer::holds(const Buffer& source, std::size_t offset, std::size_t length, std::size_t from) const {
  return has_pattern(bytes.first(offset), seed_, 0) && has_pattern(bytes.subspan(offset, length), source.seed_, from) &&
         has_pattern(bytes.subspan(offset + length), seed_, offset + length);
}

Endpoint::Endpoint(const Host& on, Kind of, ibv_srq* shared)
    : host(on),
      kind(of),
      channel(own(ibv_create_comp_channel(on.context.get()), ibv_destroy_comp_channel)),
      cq(own(ibv_create_cq(on.context.get(), 63, this, channel.get(), 0), ibv_destroy_cq)) {
  if (kind == dct) {
    ibv_srq_init_attr size{.attr = {.max_wr = 4, .max_sge = 1}};
    own_srq = own(ibv_create_srq(host.pd.get(), &size), ibv_destroy_srq);
    shared = own_srq.get();
  }
  ibv_qp_init_attr_ex creation{.send_cq = cq.get(),
                               .recv_cq = cq.get(),
                               .srq = shared,
                               .cap = capacity,
                               .qp_type = kind == rc   ? IBV_QPT_RC
                                          : kind == ud ? IBV_QPT_UD
                                                       : IBV_QPT_DRIVER,
                               .comp_mask = IBV_QP_INIT_ATTR_PD,
                               .pd = host.pd.get()};
  mlx5dv_qp_init_attr dc{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC, .dc_init_attr = {MLX5DV_DCTYPE_DCT, {dc_key}}};
  if (kind == dci) {
    dc.dc_init_attr = {MLX5DV_DCTYPE_DCI};
    creation.cap.max_recv_wr = creation.cap.max_recv_sge = 0;
    creation.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    creation.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_SEND;
  }
  qp = own(kind == rc || kind == ud ? ibv_create_qp_ex(host.context.get(), &creation)
                                    : mlx5dv_create_qp(host.context.get(), &creation, &dc),
           ibv_destroy_qp);
  capacity = creation.cap;
  attributes = {.path_mtu = IBV_MTU_1024,
                .qkey = qkey,
                .rq_psn = 0xfffffd,
                .sq_psn = 0xfffffd,
                .qp_access_flags = remote_rights,
                .ah_attr = host.route_to(host.gid()),
                .max_rd_atomic = 4,
                .max_dest_rd_atomic = 4,
                .min_rnr_timer = 12,
                .port_num = 1,
                .timeout = 14,
                .retry_cnt = 6,
                .rnr_retry = 7};
}

int Endpoint::modify(ibv_qp_state to, int mask) {
  attributes.qp_state = to;
  return ibv_modify_qp(qp.get(), &attributes, mask);
}

void Endpoint::aim(const ibv_gid& gid, std::uint32_t qpn, std::uint16_t lid) {
  attributes.ah_attr = host.route_to(gid);
  attributes.ah_attr.dlid = lid;
  attributes.ah_attr.is_global = lid == 0 ? 1 : 0;
  attributes.dest_qp_num = qpn;
  if (kind == dci || kind == ud) ah = own(ibv_create_ah(host.pd.get(), &attributes.ah_attr), ibv_destroy_ah);
}

void Endpoint::start(ibv_qp_state last) {
  constexpr int dc_path = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU;
  constexpr int masks[][3] = {
      {init_mask, rtr_mask, rts_mask},
      {init_mask & ~IBV_QP_ACCESS_FLAGS, dc_path, rts_mask},
      {init_mask, dc_path | IBV_QP_MIN_RNR_TIMER, 0},
      {(init_mask & ~IBV_QP_ACCESS_FLAGS) | IBV_QP_QKEY, IBV_QP_STATE, IBV_QP_STATE | IBV_QP_SQ_PSN}};
  for (int from = state(); from < last && masks[kind][from] != 0; ++from) {
    REQUIRE(modify(static_cast<ibv_qp_state>(from + 1), masks[kind][from]) == 0);
  }
}

ibv_qp_state Endpoint::state() const {
  ibv_qp_attr now{};
  ibv_qp_init_attr creation{};
  REQUIRE(ibv_query_qp(qp.get(), &now, IBV_QP_STATE, &creation) == 0);
  return now.qp_state;
}

int Endpoint::post(const Operation& operation) {
  if (kind == dci) return post_with_builders(*this, operation);
  std::vector<ibv_sge> scatter = operation.local;
  ibv_send_wr request{.wr_id = operation.id,
                      .sg_list = scatter.data(),
                      .num_sge = static_cast<int>(scatter.size()),
                      .opcode = operation.opcode,
                      .send_flags = operation.flags};
  request.imm_data = immediate;
  request.wr.rdma = {operation.remote.addr, operation.remote.lkey};
  if (kind == ud) request.wr.ud = {ah.get(), attributes.dest_qp_num, attributes.qkey};
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp.get(), &request, &bad);
}

int Endpoint::post_receive(std::vector<ibv_sge> scatter, std::uint64_t id) {
  ibv_recv_wr request{.wr_id = id, .sg_list = scatter.data(), .num_sge = static_cast<int>(scatter.size())};
  ibv_recv_wr* bad = nullptr;
  return qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &request, &bad) : ibv_post_recv(qp.get(), &request, &bad);
}

ibv_wc Endpoint::next() const {
  for (ibv_wc completion{};;) {
    if (ibv_poll_cq(cq.get(), 1, &completion) == 1) return completion;
    REQUIRE(ibv_req_notify_cq(cq.get(), 0) == 0);
    if (ibv_poll_cq(cq.get(), 1, &completion) == 1) return completion;
    REQUIRE_MESSAGE(is_readable(channel->fd), "no completion came");
    ibv_cq* source = nullptr;
    void* context = nullptr;
    REQUIRE(ibv_get_cq_event(channel.get(), &source, &context) == 0);
    ibv_ack_cq_events(source, 1);
    REQUIRE(context == this);
  }
}

bool Endpoint::is_quiet() const {
  ibv_wc completion{};
  return ibv_poll_cq(cq.get(), 1, &completion) == 0;
}

ibv_wc_status Endpoint::run(const Operation& operation) {
  REQUIRE(post(operation) == 0);
  return next().status;
}

Unstarted::Unstarted(bool dc, std::size_t size)
    : local(near, size, 1),
      remote(far, size, 2),
      initiator(near, dc ? Endpoint::dci : Endpoint::rc),
      target(far, dc ? Endpoint::dct : Endpoint::rc) {
  if (dc) target.start();  // It has no number until then.
  initiator.aim(target);
  target.aim(initiator);
}

void Unstarted::start() {
  target.start();
  initiator.start();
}

Child::Child(const std::function<void(Child&)>& body) {
  int ends[2];
  REQUIRE(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
  pid_ = ::fork();
  REQUIRE(pid_ >= 0);
  socket_ = ends[pid_ == 0 ? 1 : 0];
  ::close(ends[pid_ == 0 ? 0 : 1]);
  if (pid_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    body(*this);
  } catch (...) {
    ::_exit(1);  // The parent's next hear() fails.
  }
  ::_exit(0);
}

void Child::tell(std::uint64_t value) const {
  REQUIRE(::send(socket_, &value, sizeof value, MSG_NOSIGNAL) == sizeof value);
}

std::uint64_t Child::hear() const {
  std::uint64_t value = 0;
  REQUIRE(is_readable(socket_));
  REQUIRE(::recv(socket_, &value, sizeof value, 0) == sizeof value);
  return value;
}

void Child::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
  ::close(socket_);
  pid_ = 0;
}

}  // namespace rig
