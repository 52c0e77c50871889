// Where the emulated NIC means to differ from Soft-RoCE. Both sides are asserted; docs/nic-internals.md gives reasons.
#include <sys/mman.h>

#include "rig/rig.hpp"

using namespace rig;

TEST_CASE_FIXTURE(Rc, "difference: a freed key is the next one given out") {
  int repeats = 0;
  for (int round = 0; round < 8; ++round) {
    const std::uint32_t before = remote.key;
    remote.expose(far.pd.get(), 0, 8192, all_rights);
    repeats += remote.key == before ? 1 : 0;
  }
  CHECK((repeats == 8) == far.is_emulated());
}

TEST_CASE_FIXTURE(Rc, "difference: an access error raises an event at the target") {
  CHECK(initiator.run({.local = {local.all()}, .remote = remote.part(1, 0)}) == IBV_WC_REM_ACCESS_ERR);
  await([&] { return target.state() == IBV_QPS_ERR; });
  CHECK(is_readable(far.context->async_fd, 0) == far.is_emulated());
}

TEST_CASE_FIXTURE(Rc, "difference: unsignalled work keeps its slot") {
  const Operation quiet{.local = {local.part(0, 1)}, .remote = remote.all(), .flags = 0};
  for (unsigned posted = 1; posted < initiator.capacity.max_send_wr; ++posted) REQUIRE(initiator.post(quiet) == 0);
  REQUIRE(ibv_req_notify_cq(initiator.cq.get(), 0) == 0);
  REQUIRE(initiator.post(write(local, remote)) == 0);
  REQUIRE(is_readable(initiator.channel->fd));
  CHECK(initiator.post(quiet) == (near.is_emulated() ? ENOMEM : 0));
  CHECK(initiator.next().status == IBV_WC_SUCCESS);
  CHECK(initiator.post(quiet) == 0);
}

TEST_CASE_FIXTURE(Unstarted, "difference: a target that is connected to another queue pair takes nothing") {
  target.aim(near.gid(), 0xfffff0);
  start();
  CHECK(initiator.run(write(local, remote)) == IBV_WC_RETRY_EXC_ERR);
  CHECK(remote.is_untouched() == far.is_emulated());
}

TEST_CASE_FIXTURE(Rc, "difference: pages are not pinned") {
  REQUIRE(::mprotect(remote.bytes.data(), remote.bytes.size(), PROT_NONE) == 0);
  CHECK(initiator.run(write(local, remote)) == (far.is_emulated() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS));
}

TEST_CASE_FIXTURE(Rc, "difference: a SEND that is longer than its receive is a length error") {
  REQUIRE(target.post_receive({remote.part(0, 99)}) == 0);
  CHECK(initiator.run({IBV_WR_SEND, {local.part(0, 100)}}) ==
        (far.is_emulated() ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR));
  CHECK(target.next().status == (far.is_emulated() ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_QP_OP_ERR));
  CHECK(remote.is_untouched());
}
