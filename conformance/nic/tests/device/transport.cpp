// What Soft-RoCE cannot show: DC, RoCE versions, and the emulator's life inside a process.
#include <sys/mman.h>
#include <sys/resource.h>

#include <thread>

#include <list>

#include "rig/lab.hpp"

using namespace rig;

TEST_CASE_FIXTURE(With<Dc>, "a DC error stops only the initiator, which works again after a reset") {
  Operation spoiled = write(local, remote);
  ibv_wc_status expected = IBV_WC_RETRY_EXC_ERR;
  SUBCASE("wrong rkey") {
    spoiled.remote.lkey += 1;
    expected = IBV_WC_REM_ACCESS_ERR;
  }
  SUBCASE("wrong DC key") { initiator.key += 1; }
  SUBCASE("another device's GID") { initiator.aim(near.gid(), target.qp->qp_num); }
  SUBCASE("no such target") { initiator.aim(far.gid(), 0xabcdef); }
  SUBCASE("not a DC target") { initiator.aim(initiator); }
  CHECK(initiator.run(spoiled) == expected);
  CHECK(initiator.run(write(local, remote)) == IBV_WC_WR_FLUSH_ERR);
  CHECK(remote.is_untouched());
  CHECK(target.state() == IBV_QPS_RTR);
  initiator.key = dc_key;
  initiator.aim(target);
  restart();
  CHECK(initiator.run(write(local, remote)) == IBV_WC_SUCCESS);
  CHECK(remote.holds(local));
}

TEST_CASE_FIXTURE(Dc, "DC queue pairs have their own masks, and every request needs an address") {
  Endpoint sender(near, Endpoint::dci);
  Endpoint receiver(far, Endpoint::dct);
  CHECK(receiver.qp->qp_num == 0);
  CHECK(sender.modify(IBV_QPS_INIT, init_mask) == EINVAL);
  receiver.start(IBV_QPS_INIT);
  CHECK(receiver.modify(IBV_QPS_RTR, rtr_mask) == EINVAL);
  CHECK(target.modify(IBV_QPS_RTS, rts_mask) == EINVAL);
  CHECK(target.modify(IBV_QPS_RESET) == EINVAL);
  sender.start();
  CHECK(sender.post(write(local, remote)) == EINVAL);
  CHECK(target.post({.remote = local.all()}) == EINVAL);
}

TEST_CASE_FIXTURE(Dc, "one DC initiator serves several targets in order, by any kind of GID") {
  const Buffer other(far, 8192, 3);
  std::list<Endpoint> targets;
  std::vector<Owned<ibv_ah>> routes;
  REQUIRE(target.post_receive({remote.all()}) == 0);
  REQUIRE(initiator.post({IBV_WR_SEND, {local.all()}, {}, IBV_SEND_SIGNALED, 9}) == 0);
  for (near.gid_index = 0; near.gid_index < 6; ++near.gid_index) {
    far.gid_index = near.gid_index;
    targets.emplace_back(far, Endpoint::dct).start();
    routes.push_back(std::move(initiator.ah));
    initiator.aim(targets.back());
    REQUIRE(initiator.post({.local = {local.all()}, .remote = other.all(), .flags = 0}) == 0);
  }
  CHECK(initiator.next().wr_id == 9);
  CHECK(initiator.run({.remote = other.all()}) == IBV_WC_SUCCESS);
  CHECK(target.next().byte_len == 8192);
  CHECK(remote.holds(local));
  CHECK(other.holds(local));
}

TEST_CASE_FIXTURE(Unstarted, "RoCE v1 does not reach v2") {
  initiator.attributes.ah_attr.grh.sgid_index -= 1;
  start();
  CHECK(initiator.run(write(local, remote)) == IBV_WC_RETRY_EXC_ERR);
  CHECK(remote.is_untouched());
}

TEST_CASE_FIXTURE(Dc, "a huge registration touches no page, and a message has a limit") {
  constexpr std::size_t size = std::size_t{6} << 30;
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  const auto theirs = own(ibv_reg_mr_iova2(far.pd.get(), pages, size, 0, all_rights), ibv_dereg_mr);
  const auto ours = own(ibv_reg_mr_iova2(near.pd.get(), pages, size, 0, all_rights), ibv_dereg_mr);
  std::vector<unsigned char> resident(size / 4096);
  REQUIRE(::mincore(pages, size, resident.data()) == 0);
  CHECK(std::ranges::count(resident, 1) == 0);
  CHECK(initiator.run({.local = {local.all()}, .remote = {size - 8192, 0, theirs->rkey}}) == IBV_WC_SUCCESS);
  CHECK(static_cast<unsigned char*>(pages)[size - 1] == local.bytes.back());
  CHECK(initiator.run({.local = {{0, (1U << 30U) + 1, ours->lkey}}, .remote = {0, 0, theirs->rkey}}) ==
        IBV_WC_LOC_LEN_ERR);
  ::munmap(pages, size);
}

TEST_CASE("memory that was unmapped under a registration fails the operation") {
  for (const bool is_write : {true, false}) {
    for (const bool is_local : {true, false}) {
      Dc rig;
      REQUIRE(rig.initiator.run({.remote = rig.remote.all()}) ==
              IBV_WC_SUCCESS);  // Lest setting up reuse the addresses.
      const Operation operation = is_write ? write(rig.local, rig.remote) : read(rig.local, rig.remote);
      REQUIRE(::munmap(std::exchange((is_local ? rig.local : rig.remote).bytes, {}).data(), 8192) == 0);
      CHECK(rig.initiator.run(operation) == (is_local ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_ACCESS_ERR));
    }
  }
}

TEST_CASE_FIXTURE(Rc, "a completion queue that overflows says so") {
  REQUIRE(ibv_resize_cq(initiator.cq.get(), 1) == 0);
  for (int posted = 0; posted < 4; ++posted) REQUIRE(initiator.post(write(local, remote)) == 0);
  CHECK(near.next_event() == IBV_EVENT_CQ_ERR);
  ibv_wc completions[4];
  CHECK(ibv_poll_cq(initiator.cq.get(), 4, completions) == 2);
  CHECK(ibv_poll_cq(initiator.cq.get(), 4, completions) < 0);
}

TEST_CASE_FIXTURE(Dc, "a child cannot use its parent's queue pair, and does not disturb it") {
  Child child([&](Child& parent) {
    parent.tell(initiator.post(write(local, remote)));
    target.qp.reset();
    remote.mr.reset();
    parent.tell(0);
  });
  CHECK(child.hear() == EPERM);
  child.hear();
  child.kill();
  CHECK(initiator.run(write(local, remote)) == IBV_WC_SUCCESS);
}

TEST_CASE_FIXTURE(With<Dc>, "a target's death fails held work, even while its child lives") {
  fabric.arm({});
  const Child peer([](Child& parent) {
    const Dc rig;
    parent.tell(rig.target.qp->qp_num);
    parent.hear();
    if (::fork() == 0) parent.hear();  // Ends when the test closes its socket.
    ::_exit(0);
  });
  initiator.aim(far.gid(), static_cast<std::uint32_t>(peer.hear()));
  REQUIRE(initiator.post(write(local, remote)) == 0);
  next(EventKind::held);
  peer.tell(0);
  CHECK(initiator.next().status == IBV_WC_RETRY_EXC_ERR);
  peer.tell(0);
}

TEST_CASE_FIXTURE(With<Dc>, "the fabric survives processes that are killed at work") {
  for (int round = 0; round < 20; ++round) {
    const Child victim([&](Child& parent) {
      Dc rig;
      rig.initiator.aim(rig.far.gid(), target.qp->qp_num);
      parent.tell(rig.initiator.run(write(rig.local, remote)));
      while (rig.initiator.run(write(rig.local, remote)) == IBV_WC_SUCCESS) fabric.stamp();
    });
    CHECK(victim.hear() == IBV_WC_SUCCESS);
    CHECK(initiator.run({.remote = remote.all()}) == IBV_WC_SUCCESS);
  }
  fabric.set_link(0, true);
  const std::filesystem::directory_iterator sockets(fabric_path() / "nodes");
  CHECK(std::distance(sockets, {}) == 1);
}

TEST_CASE("threads share the rings without mixing their bytes") {
  std::vector<std::jthread> threads;
  for (int index = 0; index < 6; ++index) {
    threads.emplace_back([index] {
      for (int round = 0; round < 10; ++round) {
        Unstarted rig(index % 2 == 0, 700'001 + index);
        rig.start();
        const Buffer source(rig.near, rig.local.bytes.size(), 3 + index);
        CHECK(rig.initiator.post({.local = {source.all()}, .remote = rig.remote.all(), .flags = 0}) == 0);
        CHECK(rig.initiator.run(read(rig.local, rig.remote)) == IBV_WC_SUCCESS);
        CHECK(rig.local.holds(source));
      }
    });
  }
}

TEST_CASE_FIXTURE(Dc, "an idle NIC does not run") {
  CHECK(initiator.run(write(local, remote)) == IBV_WC_SUCCESS);
  rusage before{};
  rusage after{};
  const std::clock_t started = std::clock();
  ::getrusage(RUSAGE_SELF, &before);
  CHECK_FALSE(is_readable(near.context->async_fd, 300));
  ::getrusage(RUSAGE_SELF, &after);
  CHECK(after.ru_nvcsw - before.ru_nvcsw < 10);
  CHECK(std::clock() - started < CLOCKS_PER_SEC / 20);
}
