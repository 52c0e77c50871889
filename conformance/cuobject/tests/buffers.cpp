// The server's buffers: allocation, registration, lists of pieces, and views.
#include <sys/mman.h>
#include <unistd.h>

#include "rig.hpp"

using Pieces = std::vector<cuObjScatterGatherEntry_t>;

TEST_CASE_FIXTURE(Rig, "allocHostBuffer gives page-aligned memory, or null") {
  void* const memory = server.allocHostBuffer(1);
  REQUIRE(memory != nullptr);
  CHECK(reinterpret_cast<std::uintptr_t>(memory) % getpagesize() == 0);
  std::free(memory);
  CHECK(server.allocHostBuffer(0) == nullptr);
  CHECK(server.allocHostBuffer(SIZE_MAX / 2) == nullptr);
}

TEST_CASE_FIXTURE(Rig, "registerBuffer refuses bad memory, and bad lists") {
  CHECK(server.registerBuffer(nullptr, 1) == nullptr);
  CHECK(server.registerBuffer(local.data(), 0) == nullptr);
  void* const forbidden = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(server.registerBuffer(forbidden, 4096) == nullptr);
  munmap(forbidden, 4096);

  CHECK(server.registerBuffer(Pieces()) == nullptr);
  CHECK(server.registerBuffer(Pieces(11, {local.data(), 1})) == nullptr);
  CHECK(server.registerBuffer(Pieces{{local.data(), 1}, {nullptr, 1}}) == nullptr);
  server.deRegisterBuffer(nullptr);
}

TEST_CASE_FIXTURE(Rig, "a buffer of several pieces is transferred in their order, and ignores the local offset") {
  rdma_buffer* const list = server.registerBuffer(Pieces{{&local[500], 10}, {&local[0], 20}, {&local[900], 5}});
  REQUIRE(list != nullptr);
  std::string expected = remote;
  expected.replace(0, 25, local.substr(500, 10) + local.substr(0, 15));
  CHECK(server.handleGetObject("k", list, address, 25, token, uint16_t{0}, 11) == -EIO);
  CHECK(server.handleGetObject("k", list, address, 25, token, uint16_t{0}, 10) == 25);
  CHECK(remote == expected);
  CHECK(log.has("takes no local offset"));
  server.deRegisterBuffer(list);
}

TEST_CASE("a buffer with more pieces than max_sge gives EIO") {
  cuObjRDMATunable settings = two_channels();
  settings.setMaxSge(9);
  Rig rig(settings);
  rdma_buffer* const list = rig.server.registerBuffer(Pieces(10, {rig.local.data(), 1}));
  REQUIRE(list != nullptr);
  CHECK(rig.server.handleGetObject("k", list, rig.address, 1, rig.token) == -EIO);
  rig.server.deRegisterBuffer(list);
}

TEST_CASE_FIXTURE(Rig, "a view names pieces of its base, which outlives it") {
  rdma_buffer* const view = server.getRDMABufferFromSgList(buffer, {{300, 4}, {100, 6}});
  REQUIRE(view != nullptr);
  std::string expected = local;
  expected.replace(300, 4, remote, 0, 4);
  expected.replace(100, 6, remote, 4, 6);
  CHECK(server.handlePutObject("k", view, address, 10, token) == 10);
  CHECK(local == expected);

  server.putRDMABufferFromSgList(view);
  server.putRDMABufferFromSgList(nullptr);
  server.putRDMABufferFromSgList(buffer);
  CHECK(log.has("does not come from getRDMABufferFromSgList"));
  CHECK(get(token) == buffer_size);
}

TEST_CASE_FIXTURE(Rig, "a view needs a registered base of one piece that is large enough") {
  rdma_buffer* const list = server.registerBuffer(Pieces(2, {local.data(), 8}));
  rdma_buffer* const view = server.getRDMABufferFromSgList(buffer, {{0, 8}});
  REQUIRE((list != nullptr && view != nullptr));
  CHECK(server.getRDMABufferFromSgList(nullptr, {{0, 1}}) == nullptr);
  CHECK(server.getRDMABufferFromSgList(list, {{0, 1}}) == nullptr);
  CHECK(server.getRDMABufferFromSgList(view, {{0, 1}}) == nullptr);
  CHECK(server.getRDMABufferFromSgList(buffer, {}) == nullptr);
  CHECK(server.getRDMABufferFromSgList(buffer, {{0, buffer_size}, {0, 1}}) == nullptr);
  CHECK(server.getRDMABufferFromSgList(buffer, {{0, 2}, {0, SIZE_MAX}}) == nullptr);
  server.putRDMABufferFromSgList(view);
  server.deRegisterBuffer(list);
}

TEST_CASE_FIXTURE(Rig, "only the device checks the offsets of a view") {
  rdma_buffer* const view = server.getRDMABufferFromSgList(buffer, {{buffer_size, 1}});
  REQUIRE(view != nullptr);
  CHECK(server.handleGetObject("k", view, address, 1, token, 0, 0, &status) == -EIO);
  CHECK(status == IBV_WC_LOC_PROT_ERR);
  server.putRDMABufferFromSgList(view);
}
