// Verbs objects for tests. Nothing here knows which NIC it runs on.
#pragma once

#include <doctest/doctest.h>
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace rig {

constexpr int remote_rights = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
constexpr int all_rights = IBV_ACCESS_LOCAL_WRITE | remote_rights;
constexpr int init_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int rtr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int rts_mask =
    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr std::uint64_t dc_key = 0xffeeddcc;
constexpr std::uint32_t qkey = 0x11111111;
constexpr int patience_ms = 20'000;

template <class Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

template <class Object>
Owned<Object> own(Object* object, int (*destroy)(Object*)) {
  REQUIRE_MESSAGE(object != nullptr, "errno ", errno);
  return {object, destroy};
}

bool is_readable(int fd, int wait_ms = patience_ms);
/// Yields until the condition holds, for a state that raises no event.
void await(const std::function<bool()>& condition);

/// An open device, with its IPv4 RoCE v2 GID, or on InfiniBand its first.
struct Host {
  explicit Host(int device);
  bool is_emulated() const;
  ibv_gid gid(int index = -1) const;
  ibv_ah_attr route_to(const ibv_gid& target) const;
  /// Waits for the next asynchronous event, and acknowledges it.
  ibv_event_type next_event() const;

  Owned<ibv_context> context;
  Owned<ibv_pd> pd;
  int gid_index = 0;
  ibv_port_attr port{};
};

/// Registered pages, filled with a pattern that depends on the position and on `seed`.
class Buffer {
 public:
  Buffer(const Host& host, std::size_t size, int seed, int access = all_rights);
  ~Buffer();
  Buffer(const Buffer&) = delete;

  std::uint64_t address(std::size_t offset = 0) const {
    return reinterpret_cast<std::uintptr_t>(bytes.data()) + offset;
  }
  ibv_sge part(std::size_t offset, std::size_t length) const {
    return {address(offset), static_cast<std::uint32_t>(length), key};
  }
  ibv_sge all() const { return part(0, bytes.size()); }
  /// Registers `length` bytes from `offset` in place of the present registration.
  void expose(ibv_pd* pd, std::size_t offset, std::size_t length, int access);
  /// Whether `length` bytes at `offset` are the pattern of `source` from `from` on, and all others are untouched.
  bool holds(const Buffer& source, std::size_t offset, std::size_t length, std::size_t from = 0) const;
  bool holds(const Buffer& source) const { return holds(source, 0, bytes.size()); }
  bool is_untouched() const { return holds(*this); }

  std::span<unsigned char> bytes;
  Owned<ibv_mr> mr{nullptr, ibv_dereg_mr};
  std::uint32_t key = 0;

 private:
  int seed_;
};

struct Operation {
  ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;
  std::vector<ibv_sge> local;
  ibv_sge remote{};
  unsigned flags = IBV_SEND_SIGNALED;
  std::uint64_t id = 0;
};
constexpr std::uint32_t immediate = 0x11223344;

inline Operation write(const Buffer& from, const Buffer& to) { return {IBV_WR_RDMA_WRITE, {from.all()}, to.all()}; }
inline Operation read(const Buffer& to, const Buffer& from) { return {IBV_WR_RDMA_READ, {to.all()}, from.all()}; }

/// A queue pair with a completion queue of its own. A test may change `attributes` before they are applied.
struct Endpoint {
  enum Kind { rc, dci, dct, ud };
  explicit Endpoint(const Host& on, Kind of = rc, ibv_srq* shared = nullptr);

  int modify(ibv_qp_state to, int mask = IBV_QP_STATE);
  /// Points an RC queue pair's attributes at a peer, or another's requests at a target. An address with a LID has no
  /// global route header.
  void aim(const ibv_gid& gid, std::uint32_t qpn, std::uint16_t lid = 0);
  void aim(const Endpoint& peer) { aim(peer.host.gid(), peer.qp->qp_num, peer.host.port.lid); }
  /// Goes through the states that lead to `last`.
  void start(ibv_qp_state last = IBV_QPS_RTS);
  ibv_qp_state state() const;

  int post(const Operation& operation);
  int post_receive(std::vector<ibv_sge> scatter, std::uint64_t id = 0);
  ibv_wc next() const;
  bool is_quiet() const;
  ibv_wc_status run(const Operation& operation);

  const Host& host;
  Kind kind;
  Owned<ibv_comp_channel> channel;
  Owned<ibv_cq> cq;
  Owned<ibv_srq> own_srq{nullptr, ibv_destroy_srq};
  Owned<ibv_qp> qp{nullptr, ibv_destroy_qp};
  Owned<ibv_ah> ah{nullptr, ibv_destroy_ah};
  ibv_qp_cap capacity{
      .max_send_wr = 16, .max_recv_wr = 16, .max_send_sge = 4, .max_recv_sge = 4, .max_inline_data = 64};
  ibv_qp_attr attributes{};
  std::uint64_t key = dc_key;
};

/// An initiator on the first device and a target on the second, each with a buffer; aimed, but not yet started.
struct Unstarted {
  explicit Unstarted(bool dc = false, std::size_t size = 8192);
  void start();

  Host near{0};
  Host far{1};
  Buffer local;
  Buffer remote;
  Endpoint initiator;
  Endpoint target;
};

template <bool dc, std::size_t size = 8192>
struct Started : Unstarted {
  Started() : Unstarted(dc, size) { start(); }
};
using Rc = Started<false>;
using Dc = Started<true>;

/// A forked process that runs `body`. Each side can pass numbers to the other.
class Child {
 public:
  explicit Child(const std::function<void(Child&)>& body);
  ~Child() { kill(); }
  Child(const Child&) = delete;

  void tell(std::uint64_t value) const;
  std::uint64_t hear() const;
  void kill();

 private:
  int pid_ = 0;
  int socket_ = -1;
};

}  // namespace rig
