// What the kernel's RDMA core does for every driver. Each case names its source, in Linux 6.12.
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cstdlib>

#include "rig/rig.hpp"

using namespace rig;

namespace {

constexpr std::size_t page = 4096;

/// Maps two pages of a file that has `length` bytes, and returns the errno of registering them.
int register_mapping(int file, std::size_t length, int sharing, int access) {
  const Host host(0);
  REQUIRE(::ftruncate(file, static_cast<off_t>(length)) == 0);
  void* pages = ::mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, sharing, file, 0);
  REQUIRE(pages != MAP_FAILED);
  ibv_mr* region = ibv_reg_mr(host.pd.get(), pages, 2 * page, access);
  const int code = region == nullptr ? errno : ibv_dereg_mr(region);
  ::munmap(pages, 2 * page);
  return code;
}

}  // namespace

// drivers/infiniband/core/verbs.c, rdma_create_user_ah and _ib_modify_qp; core/addr.c, rdma_addr_find_l2_eth_by_grh.
TEST_CASE_FIXTURE(Unstarted, "an address that no host answers for fails at the address handle, and at RTR") {
  ibv_gid nobody = far.gid();
  nobody.raw[15] = 99;
  initiator.aim(nobody, target.qp->qp_num);
  CHECK(ibv_create_ah(near.pd.get(), &initiator.attributes.ah_attr) == nullptr);
  CHECK(errno == ETIMEDOUT);
  initiator.start(IBV_QPS_INIT);
  CHECK(initiator.modify(IBV_QPS_RTR, rtr_mask) == ETIMEDOUT);
  CHECK(initiator.state() == IBV_QPS_INIT);
}

// The verbs define a timeout of 0 as infinite.
TEST_CASE_FIXTURE(Unstarted, "with a timeout of 0, work for a dead target ends only when it is flushed") {
  initiator.attributes.timeout = 0;
  initiator.attributes.retry_cnt = 0;
  start();
  target.qp.reset();
  REQUIRE(ibv_req_notify_cq(initiator.cq.get(), 0) == 0);
  REQUIRE(initiator.post(write(local, remote)) == 0);
  CHECK(!is_readable(initiator.channel->fd, 300));
  REQUIRE(initiator.modify(IBV_QPS_ERR) == 0);
  CHECK(initiator.next().status == IBV_WC_WR_FLUSH_ERR);
}

// drivers/infiniband/core/umem.c, ib_umem_get, which pins every page.
TEST_CASE("a mapping past the end of its file cannot be registered") {
  const int file = ::memfd_create("short", MFD_CLOEXEC);
  CHECK(register_mapping(file, page, MAP_SHARED, all_rights) == EFAULT);
  CHECK(register_mapping(file, page + 1, MAP_SHARED, all_rights) == 0);
  ::close(file);
}

// mm/gup.c, writable_file_mapping_allowed.
TEST_CASE("a shared mapping of a file on a disk can be registered only for reading") {
  char name[] = "parity-XXXXXX";
  const int file = ::mkstemp(name);
  struct statfs system{};
  REQUIRE(::fstatfs(file, &system) == 0);
  CHECK(register_mapping(file, 2 * page, MAP_SHARED, all_rights) == (system.f_type == TMPFS_MAGIC ? 0 : EFAULT));
  CHECK(register_mapping(file, 2 * page, MAP_SHARED, IBV_ACCESS_REMOTE_READ) == 0);
  CHECK(register_mapping(file, 2 * page, MAP_PRIVATE, all_rights) == 0);
  ::close(file);
  ::unlink(name);
}

// drivers/infiniband/core/umem.c, ib_umem_get.
TEST_CASE("without CAP_IPC_LOCK, every registration counts against RLIMIT_MEMLOCK") {
  const Child child([](Child& parent) {
    const Host host(0);
    const rlimit limit{10 * page, 10 * page};
    REQUIRE(::setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
    ::setenv("OBJWIRE_NIC_MEMLOCK", "1", 1);
    if (!host.is_emulated()) REQUIRE(::setuid(65534) == 0);
    Buffer first(host, 6 * page, 1);
    const auto again = [&] { return ibv_reg_mr(host.pd.get(), first.bytes.data(), 6 * page, all_rights) ? 0 : errno; };
    parent.tell(again());
    first.mr.reset();
    parent.tell(again());
  });
  CHECK(child.hear() == ENOMEM);
  CHECK(child.hear() == 0);
}
