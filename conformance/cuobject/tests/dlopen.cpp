// Uses libcuobjserver with no header, as Ceph does: by 15 mangled names, with each object in storage of the caller's.
#include <cuobjclient.h>
#include <dlfcn.h>
#include <doctest/doctest.h>

#include <cstdlib>
#include <cstring>

namespace {

template <class Function>
Function* look_up(void* library, const std::string& name) {
  void* const symbol = dlsym(library, name.c_str());
  REQUIRE_MESSAGE(symbol != nullptr, name);
  return reinterpret_cast<Function*>(symbol);
}

struct alignas(16) Storage {
  /// Whether the object has kept to the room of one pointer, which is all that a program linked to version 2 gives it.
  bool holds_one_pointer() const { return std::string(bytes + sizeof(void*), bytes + 64) == std::string(56, '\0'); }

  char bytes[64] = {};
};

using Transfer = ssize_t(void* server, const std::string& key, void* buffer, uint64_t address, size_t size,
                         const std::string& token, uint16_t channel, uint64_t offset, int* status, void* handle);

}  // namespace

TEST_CASE("the symbols that Ceph loads are enough for a GET and a PUT") {
  void* const library = dlopen(LIBRARY_FOLDER "/libcuobjserver.so.2", RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library != nullptr);
  const std::string of_server = "_ZN11cuObjServer";
  const std::string transfer_arguments =
      "ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEP11rdma_buffermmS7_tmP13ibv_wc_statusPv";
  auto* const make_settings = look_up<void(void*)>(library, "_ZN16cuObjRDMATunableC1Ev");
  auto* const destroy_settings = look_up<void(void*)>(library, "_ZN16cuObjRDMATunableD1Ev");
  auto* const set_channels = look_up<void(void*, int)>(library, "_ZN16cuObjRDMATunable10setNumDcisEi");
  auto* const make_server =
      look_up<void(void*, const char*, uint16_t, unsigned, void*)>(library, of_server + "C1EPKctjRK16cuObjRDMATunable");
  auto* const destroy_server = look_up<void(void*)>(library, of_server + "D1Ev");
  auto* const is_connected = look_up<bool(void*)>(library, of_server + "11isConnectedEv");
  auto* const allocate = look_up<char*(void*, size_t)>(library, of_server + "15allocHostBufferEm");
  auto* const register_buffer = look_up<void*(void*, void*, size_t)>(library, of_server + "14registerBufferEPvm");
  auto* const deregister = look_up<void(void*, void*)>(library, of_server + "16deRegisterBufferEP11rdma_buffer");
  auto* const allocate_channel = look_up<uint16_t(void*)>(library, of_server + "17allocateChannelIdEv");
  auto* const free_channel = look_up<void(void*, uint16_t)>(library, of_server + "13freeChannelIdEt");
  auto* const get = look_up<Transfer>(library, of_server + "15handleGetObject" + transfer_arguments);
  auto* const put = look_up<Transfer>(library, of_server + "15handlePutObject" + transfer_arguments);
  auto* const set_log = look_up<void(bool, std::ostream*)>(library, of_server + "14setupTelemetryEbPSo");
  auto* const set_flags = look_up<void(unsigned, unsigned)>(library, of_server + "13setTelemFlagsEjj");

  Storage settings;
  Storage server;
  make_settings(&settings);
  set_channels(&settings, 1);
  make_server(&server, "127.0.0.1", 20886, CUOBJ_PROTO_RDMA_DC_V1, &settings);
  CHECK(settings.holds_one_pointer());
  destroy_settings(&settings);
  REQUIRE(is_connected(&server));
  set_log(false, &std::cerr);
  set_flags(0, 0);

  CUObjOps_t no_callbacks{};
  cuObjClient client(no_callbacks);
  char window[] = "client";
  char* token = nullptr;
  REQUIRE(client.cuMemObjGetDescriptor(window, 6) == CU_OBJ_SUCCESS);
  REQUIRE(client.cuMemObjGetRDMAToken(window, 6, 0, CUOBJ_GET, &token) == CU_OBJ_SUCCESS);

  char* const memory = allocate(&server, 12);
  REQUIRE(memory != nullptr);
  std::memcpy(memory, "server------", 12);
  void* const buffer = register_buffer(&server, memory, 12);
  const uint16_t channel = allocate_channel(&server);
  CHECK(allocate_channel(&server) == 65535);
  const auto address = reinterpret_cast<std::uintptr_t>(window);
  int status = -1;
  CHECK(put(&server, "key", buffer, address, 6, token, channel, 6, &status, nullptr) == 6);
  CHECK(get(&server, "key", buffer, address, 6, token, channel, 0, &status, nullptr) == 6);
  CHECK(status == 0);
  CHECK(std::string(memory, 12) == "serverclient");
  CHECK(std::string(window) == "server");

  free_channel(&server, channel);
  CHECK(allocate_channel(&server) == channel);
  deregister(&server, buffer);
  std::free(memory);
  CHECK(server.holds_one_pointer());
  destroy_server(&server);
  client.cuMemObjPutRDMAToken(token);
  client.cuMemObjPutDescriptor(window);
  CHECK(dlclose(library) == 0);
}
