// What is particular to mlx5. Each case names its source: Linux 6.12's drivers/infiniband, or rdma-core 65.
#include <bit>
#include <cstdlib>
#include <future>

#include "rig/lab.hpp"

using namespace rig;

namespace {

/// Returns the errno of making a DC queue pair whose usual attributes `change` has altered.
int create_dc(mlx5dv_dc_type type, const std::function<void(ibv_qp_init_attr_ex&)>& change) {
  const Host host(0);
  const Endpoint queues(host, Endpoint::dct);
  ibv_qp_init_attr_ex attributes{.send_cq = queues.cq.get(),
                                 .recv_cq = queues.cq.get(),
                                 .srq = type == MLX5DV_DCTYPE_DCT ? queues.own_srq.get() : nullptr,
                                 .cap = {.max_send_wr = 4, .max_send_sge = 1},
                                 .qp_type = IBV_QPT_DRIVER,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD,
                                 .pd = host.pd.get()};
  change(attributes);
  mlx5dv_qp_init_attr dc{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC, .dc_init_attr = {type}};
  ibv_qp* made = mlx5dv_create_qp(host.context.get(), &attributes, &dc);
  return made == nullptr ? errno : ibv_destroy_qp(made);
}

void declare(ibv_qp_init_attr_ex& attributes, std::uint64_t operations) {
  attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  attributes.send_ops_flags = operations;
}

std::uint32_t key_in_child(const char* label, int device, std::size_t size) {
  const Child child([&](Child& parent) {
    ::setenv("OBJWIRE_NIC_LABEL", label, 1);
    const Host host(device);
    const std::uint32_t key = Buffer(host, size, 1).key;
    parent.tell(key);
  });
  return static_cast<std::uint32_t>(child.hear());
}

}  // namespace

// hw/mlx5/qp.c, mlx5_ib_modify_dct, gives the card the target's sgid_index and hop_limit. That the transfer then fails
// is inferred.
TEST_CASE_FIXTURE(Lab, "a DC target answers from its own GID, with its own hop limit") {
  const Host near(0);
  const Host far(1);
  const Buffer local(near, 64, 1);
  const Buffer remote(far, 64, 2);
  Endpoint initiator(near, Endpoint::dci);
  Endpoint target(far, Endpoint::dct);
  std::string reason;
  SUBCASE("RoCE v1") {
    target.attributes.ah_attr.grh.sgid_index = 2;
    reason = "one end uses RoCE v1 and the other v2";
  }
  SUBCASE("another GID") {
    target.attributes.ah_attr.grh.sgid_index = 5;
    reason = "the DC target answers from another GID";
  }
  SUBCASE("no hops") {
    target.attributes.ah_attr.grh.hop_limit = 0;
    reason = "the DC target's hop limit is 0";
  }
  target.start();
  initiator.aim(target);
  initiator.start();
  CHECK(initiator.run(write(local, remote)) == IBV_WC_RETRY_EXC_ERR);
  CHECK(next(EventKind::completed).text == reason);
  CHECK(remote.is_untouched());
}

// rdma-core's libibverbs/cmd_qp.c, ibv_icmd_create_qp, reads the handles of both.
TEST_CASE("a DC queue pair needs both completion queues") {
  CHECK(create_dc(MLX5DV_DCTYPE_DCI, [](auto&) {}) == 0);
  CHECK(create_dc(MLX5DV_DCTYPE_DCT, [](auto&) {}) == 0);
  CHECK(create_dc(MLX5DV_DCTYPE_DCI, [](auto& attributes) { attributes.recv_cq = nullptr; }) == EINVAL);
  CHECK(create_dc(MLX5DV_DCTYPE_DCT, [](auto& attributes) { attributes.send_cq = nullptr; }) == EINVAL);
}

// hw/mlx5/qp.c, check_qp_attr; rdma-core's providers/mlx5/verbs.c, create_qp.
TEST_CASE("a DC initiator has no receive queue, and a DC target no send operations") {
  CHECK(create_dc(MLX5DV_DCTYPE_DCI, [](auto& attributes) { attributes.cap.max_recv_wr = 1; }) == EINVAL);
  CHECK(create_dc(MLX5DV_DCTYPE_DCI, [](auto& attributes) { attributes.cap.max_recv_sge = 1; }) == EINVAL);
  CHECK(create_dc(MLX5DV_DCTYPE_DCT, [](auto& attributes) { declare(attributes, IBV_QP_EX_WITH_RDMA_WRITE); }) ==
        EINVAL);
}

// rdma-core's providers/mlx5/verbs.c, mlx5_calc_sq_size, and providers/mlx5/qp.c, mlx5_qp_fill_wr_pfns.
TEST_CASE_FIXTURE(Rc, "a queue pair may declare atomics, and gets the inline room that its requests have anyway") {
  CHECK(create_dc(MLX5DV_DCTYPE_DCI,
                  [](auto& attributes) { declare(attributes, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP); }) == 0);
  ibv_qp_init_attr attributes{
      .send_cq = initiator.cq.get(), .recv_cq = initiator.cq.get(), .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  const auto plain = own(ibv_create_qp(near.pd.get(), &attributes), ibv_destroy_qp);
  CHECK(attributes.cap.max_inline_data == 60);
}

// hw/mlx5/mr.c, create_real_mr, never looks at the flag.
TEST_CASE_FIXTURE(Rc, "IBV_ACCESS_ZERO_BASED has no effect on a plain region") {
  remote.expose(far.pd.get(), 0, remote.bytes.size(), all_rights | IBV_ACCESS_ZERO_BASED);
  CHECK(initiator.run(write(local, remote)) == IBV_WC_SUCCESS);
  CHECK(initiator.run({.local = {local.part(0, 1)}, .remote = {0, 1, remote.key}}) == IBV_WC_REM_ACCESS_ERR);
}

// hw/mlx5/qp.c gives the card log_rra_max. The error is the one that the InfiniBand specification names.
TEST_CASE_FIXTURE(With<Unstarted>, "more READs in flight than the target's depth are an invalid request") {
  target.attributes.max_dest_rd_atomic = 2;
  start();
  const TrapId trap = fabric.arm({.action = Action::hold, .target_qpn = target.qp->qp_num, .limit = 1});
  for (int posted = 0; posted < 3; ++posted) REQUIRE(initiator.post(read(local, remote)) == 0);
  fabric.release(trap);
  CHECK(initiator.next().status == IBV_WC_SUCCESS);
  CHECK(initiator.next().status == IBV_WC_SUCCESS);
  CHECK(initiator.next().status == IBV_WC_REM_INV_REQ_ERR);
}

// hw/mlx5/mr.c, alloc_cacheable_mr and push_mkey_locked.
TEST_CASE("a freed key goes to the next process of the same peer that registers as much on that device") {
  const std::uint32_t key = key_in_child("4101", 0, 8192);
  CHECK(key_in_child("4102", 0, 8192) != key);
  CHECK(key_in_child("4101", 1, 8192) != key);
  CHECK(key_in_child("4101", 0, 1 << 20) != key);
  CHECK(key_in_child("4101", 0, 4096) == key);
}

// core/addr.c, rdma_addr_find_l2_eth_by_grh.
TEST_CASE_FIXTURE(With<Dc>, "a neighbour whose link is dead cannot be resolved, and a trap can hold the look-up") {
  fabric.set_link(1, false, {}, true);
  ibv_ah_attr route = near.route_to(far.gid());
  const TrapId trap = fabric.arm({.action = Action::hold_look_up, .gid = std::bit_cast<Gid>(far.gid())});
  auto made =
      std::async(std::launch::async, [&] { return ibv_create_ah(near.pd.get(), &route) == nullptr ? errno : 0; });
  CHECK(next(EventKind::look_up_held).trap == trap);
  CHECK(Buffer(near, 64, 1).key != 0);
  CHECK(made.wait_for(0s) == std::future_status::timeout);
  fabric.release(trap);
  CHECK(made.get() == ETIMEDOUT);
}

TEST_CASE_FIXTURE(With<Unstarted>, "dropped packets cost the queue pair's own time-out, up to the trap's limit") {
  std::chrono::milliseconds least{};
  std::chrono::milliseconds limit = 1h;
  SUBCASE("its own") { least = 117ms, initiator.attributes.timeout = 12; }
  SUBCASE("the limit") { least = limit = 50ms, initiator.attributes.timeout = 31; }
  start();
  fabric.arm({.action = Action::drop, .target_qpn = target.qp->qp_num, .delay = limit});
  const auto began = std::chrono::steady_clock::now();
  CHECK(initiator.run(write(local, remote)) == IBV_WC_RETRY_EXC_ERR);
  CHECK(std::chrono::steady_clock::now() - began >= least);
  CHECK(remote.is_untouched());
}

TEST_CASE_FIXTURE(Lab, "a new address or MTU is announced by events") {
  const Host host(1);
  const Device before = fabric.devices()[1];
  fabric.set_address(1, "10.9.8.7");
  CHECK(host.next_event() == IBV_EVENT_GID_CHANGE);
  CHECK(host.gid().raw[15] == 7);
  fabric.set_mtu(1, 1024);
  CHECK(host.next_event() == IBV_EVENT_PORT_ERR);
  CHECK(host.next_event() == IBV_EVENT_PORT_ACTIVE);
  CHECK(Host(1).port.active_mtu == IBV_MTU_1024);
  fabric.set_address(1, before.ipv4);
  fabric.set_mtu(1, before.mtu);
}
