// Blocking transfers, between the server's library and the client's.
#include <sys/mman.h>

#include <algorithm>
#include <thread>

#include "rig.hpp"

ssize_t write_from_cxx14(cuObjServer& server, rdma_buffer* buffer, uint64_t address, const std::string& token,
                         uint16_t channel, loff_t offset);

TEST_CASE_FIXTURE(Rig, "a GET writes the server's bytes to the client") {
  CHECK(get(token) == buffer_size);
  CHECK(status == IBV_WC_SUCCESS);
  CHECK(remote == pattern(buffer_size, 5));
}

TEST_CASE_FIXTURE(Rig, "a PUT reads the client's bytes") {
  CHECK(put(token) == buffer_size);
  CHECK(status == IBV_WC_SUCCESS);
  CHECK(local == pattern(buffer_size, 3));
}

TEST_CASE_FIXTURE(Rig, "a transfer moves only the range that its address, size and local offset name") {
  std::string expected = remote;
  expected.replace(110, 20, local, 7, 20);
  CHECK(server.handleGetObject("k", buffer, address + 110, 20, mint(100, 30), uint32_t{0}, uint16_t{0}, 7) == 20);
  CHECK(remote == expected);

  expected = local;
  expected.replace(4000, 30, remote, 100, 30);
  CHECK(server.handlePutObject("k", buffer, address + 100, 30, mint(100, 30), uint32_t{10}, uint16_t{0}, 4000) == 30);
  CHECK(local == expected);

  CHECK(write_from_cxx14(server, buffer, address, token, 0, 77) == 1);
  CHECK(remote[0] == local[77]);
}

TEST_CASE("a server on the second device reaches a client on the first") {
  Rig rig(two_channels(), "127.0.0.2");
  CHECK(rig.get(rig.token) == buffer_size);
  CHECK(rig.remote == rig.local);
}

TEST_CASE_FIXTURE(Rig, "a bad argument gives EIO, and nothing is posted") {
  const auto refuses = [&](rdma_buffer* from, uint64_t start, size_t size, const std::string& with, uint16_t channel,
                           uint64_t offset) {
    return server.handleGetObject("k", from, start, size, with, channel, offset, &status) == -EIO &&
           server.handlePutObject("k", from, start, size, with, channel, offset, &status) == -EIO;
  };
  CHECK(refuses(nullptr, address, 1, token, 0, 0));
  CHECK(refuses(buffer, 0, 1, std::string(token).replace(0, 16, 16, '0'), 0, 0));
  CHECK(refuses(buffer, address, 0, token, 0, 0));
  CHECK(refuses(buffer, address, 1, token, 1, 0));
  CHECK(refuses(buffer, address, 1, token, INVALID_CHANNEL_ID, 0));
  CHECK(refuses(buffer, address, 2, token, 0, buffer_size - 1));
  CHECK(refuses(buffer, address, 2, token, 0, UINT64_MAX));

  const std::string narrow = mint(100, 30);
  CHECK(refuses(buffer, address + 99, 1, narrow, 0, 0));
  CHECK(refuses(buffer, address + 100, 31, narrow, 0, 0));
  CHECK(refuses(buffer, address + 130, 1, narrow, 0, 0));
  CHECK(refuses(buffer, UINT64_MAX, 2, narrow, 0, 0));
  CHECK(refuses(buffer, UINT64_MAX, 1, std::string(token).replace(0, 16, 16, 'f'), 0, 0));
  CHECK(status == IBV_WC_GENERAL_ERR);
  CHECK(is_untouched());
}

TEST_CASE_FIXTURE(Rig, "a transfer above 1 GiB gives EIO, even if both buffers could hold it") {
  const size_t size = (size_t{1} << 30) + 1;
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  rdma_buffer* const large = server.registerBuffer(memory, size);
  REQUIRE(large != nullptr);
  CHECK(server.handleGetObject("k", large, address, size, token.replace(17, 8, "7fffffff"), 0, 0, &status) == -EIO);
  CHECK(status == IBV_WC_GENERAL_ERR);
  server.deRegisterBuffer(large);
  munmap(memory, size);
}

TEST_CASE_FIXTURE(Rig, "a token that does not parse gives EIO") {
  const auto changed = [&](size_t index, char letter) { return std::string(token).replace(index, 1, 1, letter); };
  const std::string long_form = token + ":" + token.substr(0, 16) + ":00000000" + token.substr(17, 8);
  for (const std::string& bad : {std::string(), token.substr(1), token + "0", long_form, changed(16, ';'),
                                 changed(26, '-'), changed(47, '2'), changed(80, 'g')}) {
    CAPTURE(bad);
    CHECK(get(bad) == -EIO);
  }
  CHECK(status == IBV_WC_GENERAL_ERR);
  CHECK(is_untouched());

  for (char& letter : token) letter = static_cast<char>(std::toupper(letter));
  CHECK(get(token) == buffer_size);
}

TEST_CASE("a token of the other address family gives EAFNOSUPPORT") {
  Rig rig(two_channels(), "fd00:6f77::2");
  CHECK(rig.get(rig.token) == -EAFNOSUPPORT);
  CHECK(rig.is_untouched());
  // A token of its own family is posted. It then fails at the target, which answers from its IPv4 GID, as on a card.
  CHECK(rig.get(rig.token.replace(49, 32, "fd006f77000000000000000000000001")) == -EIO);
  CHECK(rig.status == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE_FIXTURE(Rig, "a failed completion gives EIO and its status, and the channel then works again") {
  CHECK(get(token_with_wrong_rkey()) == -EIO);
  CHECK(status == IBV_WC_REM_ACCESS_ERR);
  CHECK(put(std::string(token).replace(40, 6, "fffffe")) == -EIO);
  CHECK(status == IBV_WC_RETRY_EXC_ERR);
  CHECK(is_untouched());
  CHECK(get(token) == buffer_size);
}

TEST_CASE("without qp_reset_on_failure, a channel stays broken") {
  cuObjRDMATunable settings = two_channels();
  settings.setQPResetOnFailure(false);
  Rig rig(settings);
  CHECK(rig.get(rig.token_with_wrong_rkey()) == -EIO);
  CHECK(rig.get(rig.token) == -EIO);
  CHECK(rig.status == IBV_WC_WR_FLUSH_ERR);
  CHECK(rig.server.handleGetObject("k", rig.buffer, rig.address, 1, rig.token, rig.server.allocateChannelId()) == 1);
}

TEST_CASE("a server with another DC key reaches no client") {
  cuObjRDMATunable settings = two_channels();
  settings.setDcKey(1);
  Rig rig(settings);
  CHECK(rig.get(rig.token) == -EIO);
  CHECK(rig.status == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE("threads transfer side by side, each on a channel of its own") {
  Rig rig{cuObjRDMATunable()};
  constexpr size_t slice = 8;
  constexpr size_t thread_count = 8;
  std::vector<std::jthread> threads;
  for (size_t index = 0; index < thread_count; ++index) {
    threads.emplace_back([&, index] {
      for (size_t at = index * slice; at < buffer_size; at += thread_count * slice) {
        const uint16_t channel = rig.server.allocateChannelId();
        CHECK(rig.server.handleGetObject("k", rig.buffer, rig.address + at, slice, rig.token, channel, at) == slice);
        rig.server.freeChannelId(channel);
      }
    });
  }
  threads.clear();
  CHECK(rig.remote == pattern(buffer_size, 5));
}
