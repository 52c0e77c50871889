// Device memory, on a GPU or on the stand-in for its driver.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cstdio>

#include "rig/lab.hpp"

using namespace rig;

namespace {

using Bytes = std::vector<unsigned char>;

constexpr std::size_t page = 4096;
constexpr std::size_t large = 4 << 20;
constexpr unsigned char poison = 0xfe;  // No pattern of the rig's has it.

template <class... Arguments>
int cuda(const char* name, Arguments... arguments) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  return library == nullptr ? -1 : reinterpret_cast<int (*)(Arguments...)>(::dlsym(library, name))(arguments...);
}

// A child asks, since a process that has loaded the driver cannot fork a writer.
[[gnu::constructor]] void skip_without_gpu() {
  int status = 1;
  if (::fork() == 0) ::_exit(cuda("cuInit", 0U) == 0 ? 0 : 1);
  if (::wait(&status) > 0 && status == 0) return;
  std::puts("SKIPPED: there is no CUDA driver, or no GPU");
  std::exit(77);
}

/// An allocation that starts full of poison.
class OnDevice {
 public:
  explicit OnDevice(std::size_t bytes) : size(bytes) {
    void* context = nullptr;
    REQUIRE(cuda("cuInit", 0U) == 0);
    REQUIRE(cuda("cuDevicePrimaryCtxRetain", &context, 0) == 0);
    REQUIRE(cuda("cuCtxPushCurrent_v2", context) == 0);
    REQUIRE(cuda("cuStreamCreate", &stream_, 1U) == 0);
    REQUIRE(cuda("cuMemAlloc_v2", &start, size) == 0);
    wipe();
  }
  ~OnDevice() { free(); }
  OnDevice(const OnDevice&) = delete;

  void free() { cuda("cuMemFree_v2", std::exchange(start, 0)); }
  void wipe() const {
    REQUIRE(cuda("cuMemcpyHtoDAsync_v2", start, wiped_.data(), size, stream_) == 0);
    REQUIRE(cuda("cuStreamSynchronize", stream_) == 0);
  }
  /// Whether it has `bytes` at `offset`, and poison elsewhere.
  bool holds(std::span<const unsigned char> bytes = {}, std::size_t offset = 0) const {
    Bytes seen(size);
    REQUIRE(cuda("cuMemcpyDtoHAsync_v2", seen.data(), start, size, stream_) == 0);
    REQUIRE(cuda("cuStreamSynchronize", stream_) == 0);
    Bytes expected = wiped_;
    std::copy(bytes.begin(), bytes.end(), &expected[offset]);
    return seen == expected;
  }
  Owned<ibv_mr> expose(const Host& host, std::size_t offset, std::size_t length, int access = all_rights) const {
    return own(ibv_reg_mr(host.pd.get(), std::bit_cast<void*>(start + offset), length, access), ibv_dereg_mr);
  }

  const std::size_t size;
  std::uint64_t start = 0;

 private:
  const Bytes wiped_ = Bytes(size, poison);
  void* stream_ = nullptr;
};

ibv_sge all_of(const Owned<ibv_mr>& region) {
  return {reinterpret_cast<std::uintptr_t>(region->addr), static_cast<std::uint32_t>(region->length), region->rkey};
}

/// Takes orders for a number of large WRITEs, and answers each with the last one's status.
void write_on_demand(Child& parent) {
  const Host near(0);
  const Host far(1);
  const Buffer source(near, large, 1);
  for (;;) {
    Endpoint initiator(near, Endpoint::dci);
    initiator.aim(far.gid(), static_cast<std::uint32_t>(parent.hear()));
    initiator.start();
    const ibv_sge remote{parent.hear(), large, static_cast<std::uint32_t>(parent.hear())};
    ibv_wc_status status = IBV_WC_SUCCESS;
    for (auto left = parent.hear(); left > 0 && status == IBV_WC_SUCCESS; --left) {
      status = initiator.run({.local = {source.all()}, .remote = remote});
    }
    parent.tell(status);
  }
}

}  // namespace

// One case, and the first, because the writer has to be forked before this process loads the driver.
TEST_CASE("a large WRITE from another process goes under a lease, which is as strict as the ring") {
  Child writer(write_on_demand);
  Lab lab;
  const Host far(1);
  const Buffer payload(far, large, 1);
  const OnDevice memory(large + page);
  auto region = memory.expose(far, 777, large);
  std::optional<Endpoint> target;
  target.emplace(far, Endpoint::dct).start();
  const auto order = [&](std::uint64_t count, std::uint64_t past = 0) {
    lab.unread.clear();
    lab.cursor = lab.fabric.stamp();
    for (const std::uint64_t word :
         {std::uint64_t{target->qp->qp_num}, memory.start + 777 + past, std::uint64_t{region->rkey}, count}) {
      writer.tell(word);
    }
  };
  const auto was_leased = [&] { return lab.next(EventKind::accessed).text == "under a lease"; };

  await([&] {
    memory.wipe();
    const std::uint64_t before = lab.fabric.counters().bytes_written;
    order(1);
    REQUIRE(writer.hear() == IBV_WC_SUCCESS);
    CHECK(memory.holds(payload.bytes, 777));
    CHECK(lab.fabric.counters().bytes_written - before == large);
    return was_leased();
  });

  memory.wipe();
  order(1, 1);
  CHECK(writer.hear() == IBV_WC_REM_ACCESS_ERR);
  CHECK(memory.holds());

  const TrapId trap = lab.fabric.arm({.action = Action::hold});
  order(1);
  lab.next(EventKind::held);
  CHECK(memory.holds());
  lab.fabric.release(trap);
  CHECK(writer.hear() == IBV_WC_SUCCESS);
  CHECK(memory.holds(payload.bytes, 777));

  for (int round = 0; round < 20; ++round) {
    order(UINT64_MAX);
    await(was_leased);
    ::usleep(37 * round);
    round % 2 == 0 ? region.reset() : target.reset();
    memory.wipe();
    CHECK(writer.hear() == (round % 2 == 0 ? IBV_WC_REM_ACCESS_ERR : IBV_WC_RETRY_EXC_ERR));
    CHECK_MESSAGE(memory.holds(), "bytes landed after the end of their key or queue pair");
    if (!region) region = memory.expose(far, 777, large);
    if (!target) target.emplace(far, Endpoint::dct).start();
  }

  order(UINT64_MAX);
  await(was_leased);
  writer.kill();
  region.reset();
  memory.wipe();
  ::usleep(20'000);
  CHECK(memory.holds());
}

using SeveralChunks = With<Started<false, 600'001>>;
TEST_CASE_FIXTURE(SeveralChunks, "peer memory takes a WRITE and gives a READ, inside its bounds") {
  const OnDevice memory(local.bytes.size() + page);
  const auto region = memory.expose(far, 3, local.bytes.size());
  await([&] { return next(EventKind::registered).text == "device memory, as peer memory"; });
  REQUIRE(initiator.post({.local = {local.all()}, .remote = all_of(region), .flags = 0}) == 0);
  const Buffer back(near, local.bytes.size(), 3);
  CHECK(initiator.run({IBV_WR_RDMA_READ, {back.all()}, all_of(region)}) == IBV_WC_SUCCESS);
  CHECK(back.holds(local));
  CHECK(memory.holds(local.bytes, 3));

  memory.wipe();
  ibv_sge beyond = all_of(region);
  beyond.addr += 1;
  CHECK(initiator.run({.local = {local.all()}, .remote = beyond}) == IBV_WC_REM_ACCESS_ERR);
  CHECK(memory.holds());
}

TEST_CASE_FIXTURE(Rc, "device memory can be an operation's local memory, beside host memory") {
  const OnDevice memory(page);
  const auto region = memory.expose(near, 0, page);
  CHECK(initiator.run({IBV_WR_RDMA_READ, {local.part(0, page), all_of(region)}, remote.all()}) == IBV_WC_SUCCESS);
  CHECK(memory.holds(remote.bytes.subspan(page)));
  const Buffer copy(far, 2 * page, 3);
  CHECK(initiator.run({.local = {local.part(0, page), all_of(region)}, .remote = copy.all()}) == IBV_WC_SUCCESS);
  CHECK(copy.holds(remote));
}

TEST_CASE_FIXTURE(With<Dc>, "traps act on device memory") {
  const OnDevice memory(local.bytes.size());
  auto region = memory.expose(far, 0, memory.size);
  const Operation operation{.local = {local.all()}, .remote = all_of(region)};
  SUBCASE("a held WRITE is checked again") {
    const TrapId trap = fabric.arm({.action = Action::hold});
    REQUIRE(initiator.post(operation) == 0);
    next(EventKind::held);
    region.reset();
    fabric.release(trap);
    CHECK(initiator.next().status == IBV_WC_REM_ACCESS_ERR);
    CHECK(memory.holds());
  }
  SUBCASE("a cut WRITE lands in part") {
    fabric.arm({.action = Action::cut, .bytes = 100});
    CHECK(initiator.run(operation) == IBV_WC_RETRY_EXC_ERR);
    CHECK(memory.holds(local.bytes.first(100)));
  }
}

TEST_CASE_FIXTURE(Dc, "a registration ends at its allocation's end, and does not pass to the next allocation") {
  OnDevice memory(local.bytes.size());
  CHECK(ibv_reg_mr(far.pd.get(), std::bit_cast<void*>(memory.start), memory.size + 1, all_rights) == nullptr);
  CHECK(errno == EFAULT);
  const auto region = memory.expose(far, 0, memory.size);
  memory.free();
  const OnDevice successor(local.bytes.size());
  CHECK(initiator.run({.local = {local.all()}, .remote = all_of(region)}) == IBV_WC_REM_ACCESS_ERR);
  CHECK(successor.holds());
}

TEST_CASE_FIXTURE(With<Dc>, "a dma-buf is registered by descriptor, offset and IOVA") {
  const OnDevice memory(8 * page);
  const std::uint64_t first = (memory.start / page + 1) * page;
  int fd = -1;
  if (cuda("cuMemGetHandleForAddressRange", &fd, first, 4 * page, 1, std::uint64_t{0}) != 0) {
    MESSAGE("this GPU exports no dma-buf");
    return;
  }
  const auto refusal = [&](std::uint64_t offset, std::size_t length, std::uint64_t iova, int descriptor) {
    return ibv_reg_dmabuf_mr(far.pd.get(), offset, length, iova, descriptor, all_rights) == nullptr ? errno : 0;
  };
  CHECK(refusal(0, page, first, -1) == EBADF);
  CHECK(refusal(0, page, first, far.context->async_fd) == EINVAL);
  CHECK(refusal(page, 3 * page + 1, first + page, fd) == EINVAL);
  CHECK(refusal(5, page, first + 6, fd) == EINVAL);
  CHECK(refusal(0, 0, first, fd) == EINVAL);

  const std::uint64_t offset = page + 5;
  std::uint64_t iova = first + offset;
  SUBCASE("at its pointer") {}
  SUBCASE("at any IOVA, if its name gives the pointer") {
    char name[32];
    std::snprintf(name, sizeof name, "cuda:%#lx", first);
    ::ioctl(fd, DMA_BUF_SET_NAME_B, name);
    iova = (std::uint64_t{1} << 61) + 5;
  }
  const auto region =
      own(ibv_reg_dmabuf_mr(far.pd.get(), offset, local.bytes.size(), iova, fd, all_rights), ibv_dereg_mr);
  ::close(fd);
  await([&] { return next(EventKind::registered).text == "device memory, by dma-buf"; });
  CHECK(initiator.run({.local = {local.all()}, .remote = {iova, 0, region->rkey}}) == IBV_WC_SUCCESS);
  CHECK(memory.holds(local.bytes, first + offset - memory.start));
}

TEST_CASE("pool memory, which the driver does not call RDMA capable, cannot be registered by its address") {
  const Host host(0);
  const OnDevice ordinary(page);
  std::uint64_t pooled = 0;
  REQUIRE(cuda("cuMemAllocAsync", &pooled, page, nullptr) == 0);
  CHECK(ibv_reg_mr(host.pd.get(), std::bit_cast<void*>(pooled), page, all_rights) == nullptr);
  CHECK(errno == EFAULT);
  CHECK(ordinary.expose(host, 0, page) != nullptr);
  CHECK(cuda("cuMemFree_v2", pooled) == 0);
}
