// The client's library: registrations, tokens and callbacks.
#include <dlfcn.h>
#include <sys/mman.h>

#include <functional>
#include <future>

#include "rig.hpp"

namespace {

/// The ctx of a call: it records what the callback got, and supplies the callback's result.
struct Exchange {
  std::function<ssize_t(const std::string& token)> send;
  std::string callbacks_run = {};
  const void* handle = nullptr;
  const void* pointer = nullptr;
  size_t size = 0;
  loff_t offset = -1;
  int token_length = 0;
  std::string token = {};
};

template <char name, class Byte>
ssize_t on_callback(const void* handle, Byte* pointer, size_t size, loff_t offset, const cufileRDMAInfo_t* info) {
  // The handle has to work on any thread.
  auto* const exchange = static_cast<Exchange*>(std::async(std::launch::async, cuObjClient::getCtx, handle).get());
  REQUIRE(exchange != nullptr);
  exchange->callbacks_run += name;
  exchange->handle = handle;
  exchange->pointer = pointer;
  exchange->size = size;
  exchange->offset = offset;
  exchange->token_length = info->desc_len;
  exchange->token = info->desc_str;
  return exchange->send(exchange->token);
}

struct CallbackRig : Rig {
  CUObjOps_t callbacks{on_callback<'g', char>, on_callback<'p', const char>};
  cuObjClient caller{callbacks};  // The memory was registered through another client.
};

}  // namespace

TEST_CASE_FIXTURE(Rig, "a token names the pointer, the size and the first device, and has no direction") {
  const std::string part = mint(0x10, 0x123);
  REQUIRE(part.size() == 81);
  CHECK(std::stoull(part.substr(0, 16), nullptr, 16) == address + 0x10);
  CHECK(part.substr(16, 10) == ":00000123:");
  CHECK(part.substr(46) == ":1:00000000000000000000ffff7f000001");
  CHECK(mint(0x10, 0x123, CUOBJ_PUT) == part);
}

TEST_CASE_FIXTURE(Rig, "a token's rkey opens the whole registration, until that is deregistered") {
  const std::string widened = mint(0, 1).replace(17, 8, "00002000");
  CHECK(get(widened) == buffer_size);
  CHECK(client.cuMemObjPutDescriptor(remote.data()) == CU_OBJ_SUCCESS);
  CHECK(get(widened) == -EIO);
  CHECK(status == IBV_WC_REM_ACCESS_ERR);
}

TEST_CASE_FIXTURE(Rig, "an old token works again when its memory is registered again and the device reuses the rkey") {
  client.cuMemObjPutDescriptor(remote.data());
  REQUIRE(client.cuMemObjGetDescriptor(remote.data(), buffer_size) == CU_OBJ_SUCCESS);
  CHECK(get(token) == buffer_size);
}

TEST_CASE_FIXTURE(Rig, "a registration outlives the client that made it") {
  client.cuMemObjPutDescriptor(remote.data());
  REQUIRE(cuObjClient(no_callbacks).cuMemObjGetDescriptor(remote.data(), buffer_size) == CU_OBJ_SUCCESS);
  CHECK(put(mint(0, buffer_size)) == buffer_size);
}

TEST_CASE_FIXTURE(Rig, "registering refuses bad memory, and deregistering always reports success") {
  CHECK(client.cuMemObjGetDescriptor(nullptr, 1) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetDescriptor(local.data(), 0) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetDescriptor(remote.data(), 1) == CU_OBJ_FAIL);

  const size_t size = CUOBJ_MAX_MEMORY_REG_SIZE + 1;
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  CHECK(client.cuMemObjGetDescriptor(memory, size) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetDescriptor(memory, size - 1) == CU_OBJ_SUCCESS);
  CHECK(client.cuMemObjPutDescriptor(memory) == CU_OBJ_SUCCESS);
  REQUIRE(mprotect(memory, size, PROT_NONE) == 0);
  CHECK(client.cuMemObjGetDescriptor(memory, 1) == CU_OBJ_FAIL);
  munmap(memory, size);

  CHECK(client.cuMemObjPutDescriptor(nullptr) == CU_OBJ_SUCCESS);
  CHECK(client.cuMemObjPutDescriptor(&remote[1]) == CU_OBJ_SUCCESS);
  CHECK(get(token) == buffer_size);
}

TEST_CASE_FIXTURE(Rig, "no token is made for a bad operation, pointer or range") {
  char* text = nullptr;
  CHECK(client.cuMemObjGetRDMAToken(remote.data(), 1, 0, CUOBJ_INVALID, &text) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetRDMAToken(local.data(), 1, 0, CUOBJ_GET, &text) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetRDMAToken(&remote[1], 1, 0, CUOBJ_GET, &text) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetRDMAToken(remote.data(), buffer_size, 1, CUOBJ_GET, &text) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetRDMAToken(remote.data(), 2, SIZE_MAX, CUOBJ_GET, &text) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetRDMAToken(remote.data(), 1, 0, CUOBJ_GET, nullptr) == CU_OBJ_FAIL);
  CHECK(text == nullptr);
  CHECK(client.cuMemObjPutRDMAToken(nullptr) == CU_OBJ_FAIL);
}

TEST_CASE_FIXTURE(Rig, "one callback covers the rest of a registration, even where another lies inside it") {
  REQUIRE(client.cuMemObjGetDescriptor(&remote[10], 10) == CU_OBJ_SUCCESS);
  CHECK(client.cuMemObjGetMaxRequestCallbackSize(remote.data()) == buffer_size);
  CHECK(client.cuMemObjGetMaxRequestCallbackSize(&remote[15]) == buffer_size - 15);
  CHECK(client.cuMemObjGetMaxRequestCallbackSize(remote.data() + buffer_size) == -1);
  CHECK(client.cuMemObjGetMaxRequestCallbackSize(nullptr) == -1);
  client.cuMemObjPutDescriptor(&remote[10]);
}

TEST_CASE_FIXTURE(CallbackRig, "cuObjGet calls its callback once, with a token that the server can use") {
  Exchange exchange{[&](const std::string& given) { return get(given); }};
  CHECK(caller.cuObjGet(&exchange, remote.data(), buffer_size) == buffer_size);
  CHECK(remote == pattern(buffer_size, 5));
  CHECK(exchange.callbacks_run == "g");
  CHECK(exchange.pointer == static_cast<void*>(remote.data()));
  CHECK(exchange.size == buffer_size);
  CHECK(exchange.token_length == 82);
  CHECK(cuObjClient::getCtx(exchange.handle) == nullptr);
  CHECK(cuObjClient::getCtx(nullptr) == nullptr);
}

TEST_CASE_FIXTURE(CallbackRig, "cuObjPut takes a part of a registration") {
  Exchange exchange{
      [&](const std::string& given) { return server.handlePutObject("k", buffer, address + 9, 5, given); }};
  CHECK(caller.cuObjPut(&exchange, &remote[9], 5) == 5);
  CHECK(exchange.callbacks_run == "p");
  CHECK(exchange.token == mint(9, 5));
  CHECK(local.substr(0, 5) == remote.substr(9, 5));
}

TEST_CASE_FIXTURE(CallbackRig, "a callback may return 0, and use the token afterwards") {
  Exchange exchange{[](const std::string&) { return 0; }};
  CHECK(caller.cuObjGet(&exchange, remote.data(), buffer_size, 4096) == 0);
  CHECK(exchange.callbacks_run == "g");
  CHECK(exchange.offset == 0);
  CHECK(get(exchange.token) == buffer_size);
  CHECK(remote == pattern(buffer_size, 5));
}

TEST_CASE_FIXTURE(CallbackRig, "a callback's error fails the call, with no retry") {
  Exchange exchange{[](const std::string&) { return -ETIMEDOUT; }};
  CHECK(caller.cuObjPut(&exchange, remote.data(), 1) == -1);
  CHECK(exchange.callbacks_run == "p");
}

TEST_CASE_FIXTURE(CallbackRig, "a bad call runs no callback") {
  Exchange exchange;
  CHECK(caller.cuObjGet(nullptr, remote.data(), 1) == 1);
  CHECK(caller.cuObjGet(&exchange, nullptr, 1) == 1);
  CHECK(caller.cuObjPut(&exchange, remote.data(), 0) == 1);
  CHECK(caller.cuObjPut(&exchange, remote.data(), 1, -1) == 1);
  CHECK(caller.cuObjGet(&exchange, local.data(), 1) < 0);
  CHECK(caller.cuObjGet(&exchange, remote.data(), buffer_size + 1) < 0);
  CHECK(client.cuObjGet(&exchange, remote.data(), 1) < 0);  // This client has no callbacks.
  CHECK(exchange.callbacks_run.empty());
}

TEST_CASE_FIXTURE(Rig, "the kind of memory comes from the CUDA driver, once the process has loaded one") {
  CHECK(cuObjClient::getMemoryType(nullptr) == CUOBJ_MEMORY_INVALID);
  CHECK(cuObjClient::getMemoryType("device") == CUOBJ_MEMORY_SYSTEM);

  void* const driver = dlopen(FAKE_CUDA, RTLD_NOW);
  REQUIRE(driver != nullptr);
  CHECK(cuObjClient::getMemoryType("device") == CUOBJ_MEMORY_CUDA_DEVICE);
  CHECK(cuObjClient::getMemoryType("array") == CUOBJ_MEMORY_CUDA_MANAGED);
  CHECK(cuObjClient::getMemoryType("host") == CUOBJ_MEMORY_SYSTEM);
  CHECK(cuObjClient::getMemoryType("?") == CUOBJ_MEMORY_SYSTEM);
  char managed[] = "managed";
  CHECK(cuObjClient::getMemoryType(managed) == CUOBJ_MEMORY_CUDA_MANAGED);
  CHECK(client.cuMemObjGetDescriptor(managed, sizeof managed) == CU_OBJ_FAIL);
  dlclose(driver);
}

TEST_CASE("with no device, a client is made but fails every call" * doctest::test_suite("no-device")) {
  const CapturedLog log;
  CUObjOps_t callbacks{on_callback<'g', char>, nullptr};
  cuObjClient client(callbacks);
  char byte = 0;
  char* text = nullptr;
  CHECK_FALSE(client.isConnected());
  CHECK(log.has("no RoCE device"));
  CHECK(client.cuMemObjGetDescriptor(&byte, 1) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetRDMAToken(&byte, 1, 0, CUOBJ_GET, &text) == CU_OBJ_FAIL);
  CHECK(client.cuMemObjGetMaxRequestCallbackSize(&byte) == -1);
  CHECK(client.cuObjGet(&byte, &byte, 1) == -1);
  CHECK(client.cuMemObjPutDescriptor(&byte) == CU_OBJ_SUCCESS);
  CHECK_FALSE(cuObjServer("127.0.0.1", 0, CUOBJ_PROTO_RDMA_DC_V1).isConnected());
}
