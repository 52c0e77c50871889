// Asynchronous transfers, and poll.
#include <array>
#include <chrono>
#include <thread>

#include "rig.hpp"

namespace {

struct AsyncRig : Rig {
  using Rig::Rig;

  /// Starts a GET of one byte, whose handle is that byte's address in the server.
  ssize_t start(size_t index, const std::string& with) {
    return server.handleGetObject("k", buffer, address + index, 1, with, 0, index, &status, &local[index]);
  }

  /// The first result of poll that is not 0, or 0 after the deadline.
  int await(int max_events, uint16_t channel = 0) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    int result = 0;
    while (result == 0 && std::chrono::steady_clock::now() < deadline) {
      result = server.poll(events.data(), max_events, channel);
      std::this_thread::yield();
    }
    return result;
  }

  std::array<cuObjAsyncEvent_t, 64> events{};
};

}  // namespace

TEST_CASE_FIXTURE(AsyncRig, "poll gives each handle back once, in order, and at most 16 at a time") {
  constexpr size_t count = 60;
  for (size_t index = 0; index < count; ++index) REQUIRE(start(index, token) == 0);
  // A transfer on another channel gives the completions time to pile up.
  REQUIRE(server.handleGetObject("k", buffer, address, 1, token, server.allocateChannelId()) == 1);
  for (size_t done = 0; done < count;) {
    const int taken = await(64);
    REQUIRE((taken > 0 && taken <= 16));
    for (int index = 0; index < taken; ++index, ++done) {
      CHECK(events[index].async_handle == static_cast<void*>(&local[done]));
      CHECK(events[index].status == IBV_WC_SUCCESS);
    }
  }
  CHECK(server.poll(events.data(), 64) == 0);
  CHECK(remote.substr(0, count) == local.substr(0, count));
  CHECK(status == IBV_WC_GENERAL_ERR);
}

TEST_CASE_FIXTURE(AsyncRig, "an asynchronous PUT completes on its own channel only") {
  const uint16_t channel = server.allocateChannelId();
  REQUIRE(server.handlePutObject("k", buffer, address, buffer_size, token, channel, 0, nullptr, this) == 0);
  CHECK(server.poll(events.data(), 1, 0) == 0);
  CHECK(await(1, channel) == 1);
  CHECK(events[0].async_handle == this);
  CHECK(local == pattern(buffer_size, 3));
}

TEST_CASE_FIXTURE(AsyncRig, "poll gives EINVAL for a null array, or a channel that is not allocated") {
  CHECK(server.poll(nullptr, 1) == -EINVAL);
  CHECK(server.poll(events.data(), 1, 1) == -EINVAL);
  CHECK(server.poll(events.data(), 1, 2) == -EINVAL);
}

TEST_CASE_FIXTURE(AsyncRig, "a blocking call gives EBUSY until the channel's asynchronous work has been polled") {
  REQUIRE(start(0, token) == 0);
  CHECK(get(token) == -EBUSY);
  CHECK(await(1) == 1);
  CHECK(get(token) == buffer_size);
}

TEST_CASE_FIXTURE(AsyncRig, "poll gives EIO for a failure, and the reset drops the transfers behind it") {
  REQUIRE(start(0, token_with_wrong_rkey()) == 0);
  REQUIRE(start(1, token) == 0);
  CHECK(await(16) == -EIO);
  CHECK(events[0].async_handle == static_cast<void*>(local.data()));
  CHECK(events[0].status == IBV_WC_REM_ACCESS_ERR);
  CHECK(server.poll(events.data(), 16) == 0);
  CHECK(is_untouched());
  CHECK(get(token) == buffer_size);
}

TEST_CASE("without qp_reset_on_failure, the transfers behind a failure are flushed") {
  cuObjRDMATunable settings = two_channels();
  settings.setQPResetOnFailure(false);
  AsyncRig rig(settings);
  REQUIRE(rig.start(0, rig.token_with_wrong_rkey()) == 0);
  REQUIRE(rig.start(1, rig.token) == 0);
  CHECK(rig.await(16) == -EIO);
  CHECK(rig.await(16) == -EIO);
  CHECK(rig.events[0].async_handle == static_cast<void*>(&rig.local[1]));
  CHECK(rig.events[0].status == IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE("cq_depth bounds the transfers that are pending on a channel") {
  cuObjRDMATunable settings = two_channels();
  settings.setCqDepth(3);
  AsyncRig rig(settings);
  for (size_t index = 0; index < 3; ++index) REQUIRE(rig.start(index, rig.token) == 0);
  CHECK(rig.start(3, rig.token) == -EIO);
  CHECK(rig.await(1) == 1);
  CHECK(rig.start(3, rig.token) == 0);
  for (size_t index = 0; index < 3; ++index) CHECK(rig.await(1) == 1);
}
