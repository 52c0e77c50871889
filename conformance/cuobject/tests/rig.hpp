// A client and a server in one process, each with a registered buffer.
#pragma once

#include <cuobjclient.h>
#include <cuobjserver.h>
#include <doctest/doctest.h>

#include <sstream>

constexpr std::size_t buffer_size = 8192;

inline std::string pattern(std::size_t size, unsigned seed) {
  std::string bytes(size, '\0');
  for (std::size_t index = 0; index < size; ++index) bytes[index] = static_cast<char>((index * seed + seed) % 251);
  return bytes;
}

inline cuObjRDMATunable two_channels() {
  cuObjRDMATunable settings;
  settings.setNumDcis(2);
  return settings;
}

/// Collects the log of the clients and servers that are made while it exists.
struct CapturedLog {
  CapturedLog() {
    cuObjClient::setupTelemetry(false, &stream);
    cuObjServer::setupTelemetry(false, &stream);
  }
  ~CapturedLog() {
    cuObjClient::shutdownTelemetry();
    cuObjServer::shutdownTelemetry();
  }
  bool has(const char* text) const { return stream.str().find(text) != std::string::npos; }

  std::ostringstream stream;
};

struct Rig {
  explicit Rig(const cuObjRDMATunable& settings = two_channels(), const char* ip = "127.0.0.1")
      : server(ip, 0, CUOBJ_PROTO_RDMA_DC_V1, settings) {
    REQUIRE(server.isConnected());
    REQUIRE(client.cuMemObjGetDescriptor(remote.data(), remote.size()) == CU_OBJ_SUCCESS);
    buffer = server.registerBuffer(local.data(), local.size());
    REQUIRE(buffer != nullptr);
    REQUIRE(server.allocateChannelId() == 0);
    token = mint(0, buffer_size);
  }
  ~Rig() {
    server.deRegisterBuffer(buffer);
    client.cuMemObjPutDescriptor(remote.data());
  }

  /// Returns a copy, after the library's string has been freed.
  std::string mint(std::size_t offset, std::size_t size, cuObjOpType_t operation = CUOBJ_GET) {
    char* text = nullptr;
    REQUIRE(client.cuMemObjGetRDMAToken(remote.data(), size, offset, operation, &text) == CU_OBJ_SUCCESS);
    std::string copy = text;
    REQUIRE(client.cuMemObjPutRDMAToken(text) == CU_OBJ_SUCCESS);
    return copy;
  }

  std::string token_with_wrong_rkey() const { return std::string(token).replace(26, 8, "7fffffff"); }

  /// Blocking transfers of the whole buffer, on channel 0.
  ssize_t get(const std::string& with) {
    return server.handleGetObject("k", buffer, address, buffer_size, with, 0, 0, &status);
  }
  ssize_t put(const std::string& with) {
    return server.handlePutObject("k", buffer, address, buffer_size, with, 0, 0, &status);
  }

  bool is_untouched() const { return remote == pattern(buffer_size, 3) && local == pattern(buffer_size, 5); }

  CapturedLog log;
  std::string remote = pattern(buffer_size, 3);  // The client's memory.
  std::string local = pattern(buffer_size, 5);   // The server's.
  std::uint64_t address = reinterpret_cast<std::uintptr_t>(remote.data());
  CUObjOps_t no_callbacks{};
  cuObjClient client{no_callbacks};
  cuObjServer server;
  rdma_buffer* buffer = nullptr;
  std::string token;
  ibv_wc_status status = IBV_WC_GENERAL_ERR;  // No transfer here ends with this, so it means "not set".
};
