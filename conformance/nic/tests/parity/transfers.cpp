// Operations that succeed. Every case in this folder holds on the emulated NIC and on the kernel's Soft-RoCE.
#include <cstring>

#include "rig/rig.hpp"

using namespace rig;

TEST_CASE_FIXTURE(Rc, "a WRITE lands where it points, and the target sees no completion") {
  REQUIRE(initiator.post({.local = {local.part(3, 5000)}, .remote = remote.part(7, 0), .id = 42}) == 0);
  const ibv_wc done = initiator.next();
  CHECK(done.status == IBV_WC_SUCCESS);
  CHECK(done.opcode == IBV_WC_RDMA_WRITE);
  CHECK(done.wr_id == 42);
  CHECK(done.qp_num == initiator.qp->qp_num);
  CHECK(remote.holds(local, 7, 5000, 3));
  CHECK(target.is_quiet());
}

TEST_CASE_FIXTURE(Rc, "a READ fetches what it points at") {
  REQUIRE(initiator.post({IBV_WR_RDMA_READ, {local.part(9, 5000)}, remote.part(1, 0)}) == 0);
  const ibv_wc done = initiator.next();
  CHECK(done.status == IBV_WC_SUCCESS);
  CHECK(done.opcode == IBV_WC_RDMA_READ);
  CHECK(done.byte_len == 5000);
  CHECK(local.holds(remote, 9, 5000, 1));
  CHECK(remote.is_untouched());
}

using Large = Started<false, (3 << 20) + 17>;

TEST_CASE_FIXTURE(Large, "a WRITE of several megabytes") {
  CHECK(initiator.run(write(local, remote)) == IBV_WC_SUCCESS);
  CHECK(remote.holds(local));
}

TEST_CASE_FIXTURE(Large, "a READ of several megabytes") {
  CHECK(initiator.run(read(local, remote)) == IBV_WC_SUCCESS);
  CHECK(local.holds(remote));
}

TEST_CASE_FIXTURE(Rc, "a WRITE gathers its list in order") {
  CHECK(initiator.run({.local = {local.part(502, 251), local.part(0, 2510), local.part(251, 9)},
                       .remote = remote.all()}) == IBV_WC_SUCCESS);
  CHECK(remote.holds(local, 0, 2770));
}

TEST_CASE_FIXTURE(Rc, "a READ scatters over its list in order") {
  CHECK(initiator.run({IBV_WR_RDMA_READ, {local.part(3000, 2000), local.part(0, 100)}, remote.all()}) ==
        IBV_WC_SUCCESS);
  CHECK(std::memcmp(&local.bytes[3000], &remote.bytes[0], 2000) == 0);
  CHECK(std::memcmp(&local.bytes[0], &remote.bytes[2000], 100) == 0);
}

TEST_CASE_FIXTURE(Rc, "inline data needs no key, and is taken when it is posted") {
  unsigned char bytes[40];
  std::memcpy(bytes, local.bytes.data(), sizeof bytes);
  const ibv_sge unregistered{reinterpret_cast<std::uintptr_t>(bytes), sizeof bytes, 0};
  REQUIRE(initiator.post(
              {.local = {unregistered}, .remote = remote.all(), .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE}) == 0);
  std::memset(bytes, 0, sizeof bytes);
  CHECK(initiator.next().status == IBV_WC_SUCCESS);
  CHECK(remote.holds(local, 0, sizeof bytes));
}

TEST_CASE_FIXTURE(Rc, "unsignalled work is done by the time that later work completes") {
  REQUIRE(initiator.post({.local = {local.part(0, 4000)}, .remote = remote.all(), .flags = 0, .id = 1}) == 0);
  REQUIRE(initiator.post({.local = {local.part(4000, 1)}, .remote = remote.part(4000, 0), .id = 2}) == 0);
  CHECK(initiator.next().wr_id == 2);
  CHECK(initiator.is_quiet());
  CHECK(remote.holds(local, 0, 4001));
}

TEST_CASE_FIXTURE(Rc, "a READ sees the WRITE before it") {
  const Buffer copy(near, local.bytes.size(), 3);
  REQUIRE(initiator.post({.local = {local.all()}, .remote = remote.all(), .flags = 0}) == 0);
  CHECK(initiator.run(read(copy, remote)) == IBV_WC_SUCCESS);
  CHECK(copy.holds(local));
}

TEST_CASE_FIXTURE(Rc, "more READs than max_rd_atomic complete in order") {
  for (std::uint64_t id = 0; id < 16; ++id) {
    REQUIRE(initiator.post(
                {IBV_WR_RDMA_READ, {local.part(id * 512, 512)}, remote.part(id * 512, 0), IBV_SEND_SIGNALED, id}) == 0);
  }
  for (std::uint64_t id = 0; id < 16; ++id) CHECK(initiator.next().wr_id == id);
  CHECK(local.holds(remote));
}

TEST_CASE_FIXTURE(Rc, "a SEND fills the oldest receive") {
  REQUIRE(target.post_receive({remote.part(10, 100), remote.part(110, 4000)}, 5) == 0);
  REQUIRE(target.post_receive({remote.part(5000, 3000)}, 6) == 0);
  CHECK(initiator.run({IBV_WR_SEND_WITH_IMM, {local.part(0, 2500)}}) == IBV_WC_SUCCESS);
  const ibv_wc received = target.next();
  CHECK(received.wr_id == 5);
  CHECK(received.opcode == IBV_WC_RECV);
  CHECK(received.byte_len == 2500);
  CHECK(received.imm_data == immediate);
  CHECK((received.wc_flags & IBV_WC_WITH_IMM) != 0);
  CHECK(remote.holds(local, 10, 2500));
}

TEST_CASE_FIXTURE(Rc, "a WRITE with an immediate takes a receive") {
  REQUIRE(target.post_receive({}) == 0);
  CHECK(initiator.run({IBV_WR_RDMA_WRITE_WITH_IMM, {local.all()}, remote.all()}) == IBV_WC_SUCCESS);
  const ibv_wc received = target.next();
  CHECK(received.opcode == IBV_WC_RECV_RDMA_WITH_IMM);
  CHECK(received.byte_len == local.bytes.size());
  CHECK(received.imm_data == immediate);
  CHECK(remote.holds(local));
}

TEST_CASE_FIXTURE(Rc, "a SEND waits for a receive while rnr_retry is 7") {
  REQUIRE(initiator.post({IBV_WR_SEND, {local.part(0, 100)}}) == 0);
  CHECK(initiator.is_quiet());
  REQUIRE(target.post_receive({remote.all()}) == 0);
  CHECK(initiator.next().status == IBV_WC_SUCCESS);
  CHECK(remote.holds(local, 0, 100));
}

TEST_CASE_FIXTURE(Unstarted, "a SEND fills a shared receive") {
  ibv_srq_init_attr size{.attr = {.max_wr = 2, .max_sge = 1}};
  const auto shared = own(ibv_create_srq(far.pd.get(), &size), ibv_destroy_srq);
  Endpoint receiver(far, Endpoint::rc, shared.get());
  receiver.aim(initiator);
  initiator.aim(receiver);
  receiver.start();
  initiator.start();
  REQUIRE(receiver.post_receive({remote.all()}) == 0);
  CHECK(initiator.run({IBV_WR_SEND, {local.all()}}) == IBV_WC_SUCCESS);
  CHECK(receiver.next().qp_num == receiver.qp->qp_num);
  CHECK(remote.holds(local));
}

TEST_CASE_FIXTURE(Rc, "only a solicited message wakes a queue armed for those") {
  REQUIRE(ibv_req_notify_cq(target.cq.get(), 1) == 0);
  for (const unsigned solicited : {0U, unsigned{IBV_SEND_SOLICITED}}) {
    REQUIRE(target.post_receive({remote.all()}) == 0);
    CHECK(initiator.run({IBV_WR_SEND, {local.part(0, 1)}, {}, IBV_SEND_SIGNALED | solicited}) == IBV_WC_SUCCESS);
    CHECK(is_readable(target.channel->fd, solicited != 0 ? patience_ms : 0) == (solicited != 0));
  }
}

TEST_CASE_FIXTURE(Unstarted, "atomic operations return the old value, and need their own permission") {
  target.attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  start();
  const auto run = [&](ibv_wr_opcode opcode, std::uint64_t compare_or_add, std::uint64_t swap) {
    ibv_sge result = local.part(0, 8);
    ibv_send_wr request{.sg_list = &result, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
    request.wr.atomic = {remote.address(), compare_or_add, swap, remote.key};
    ibv_send_wr* bad = nullptr;
    REQUIRE(ibv_post_send(initiator.qp.get(), &request, &bad) == 0);
    return initiator.next();
  };
  auto& word = *reinterpret_cast<std::uint64_t*>(remote.bytes.data());
  const auto& fetched = *reinterpret_cast<std::uint64_t*>(local.bytes.data());
  word = 40;
  remote.expose(far.pd.get(), 0, 8, all_rights | IBV_ACCESS_REMOTE_ATOMIC);
  CHECK(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0).opcode == IBV_WC_FETCH_ADD);
  CHECK(fetched == 40);
  CHECK(run(IBV_WR_ATOMIC_CMP_AND_SWP, 41, 7).opcode == IBV_WC_COMP_SWAP);
  CHECK(word == 42);
  CHECK(run(IBV_WR_ATOMIC_CMP_AND_SWP, 42, 7).status == IBV_WC_SUCCESS);
  CHECK(word == 7);
  remote.expose(far.pd.get(), 0, 8, all_rights);
  CHECK(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0).status == IBV_WC_REM_ACCESS_ERR);
  CHECK(word == 7);
}
