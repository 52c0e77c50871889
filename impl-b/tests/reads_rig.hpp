// A client and a listening server with an RDMA device, for the tests of batches and queues.
#pragma once

#include <random>

#include "rdma_server.hpp"

namespace b {

inline std::string noise(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

inline ObjectName named(std::string key) { return {.bucket = "bucket", .key = std::move(key)}; }

/// A memory store that counts its GETs, and lets a test act before each.
struct WatchedStore : Store {
  std::unique_ptr<Exchange> begin(Request request) override {
    if (request.method == "GET") {
      const std::lock_guard lock(mutex);
      ++gets;
      if (before_get) before_get(request);
    }
    return inner->begin(std::move(request));
  }
  void check_destination(const Request& put) override { inner->check_destination(put); }
  /// Counts from 0 again.
  void watch(std::function<void(const Request&)> action = nullptr) {
    const std::lock_guard lock(mutex);
    before_get = std::move(action);
    gets = 0;
  }

  std::unique_ptr<Store> inner = make_memory_store(8 << 20);
  std::mutex mutex;
  std::function<void(const Request&)> before_get;
  std::atomic<size_t> gets = 0;
};

/// Has the objects `data` and `key`.
struct ReadsRig : RdmaServer {
  ReadsRig() : RdmaServer(std::make_unique<WatchedStore>()) { REQUIRE(send("PUT", "/bucket/data", data).ok()); }

  WatchedStore& store() { return static_cast<WatchedStore&>(*instance.store); }
  Client& client() { return made ? *made : made.emplace(options, paths); }
  static Deadline soon() { return Deadline::after(std::chrono::seconds(60)); }
  /// Whether the read's destination holds its bytes of `data`.
  bool holds(const Read& read) const {
    return buffer.compare(read.at(), read.length(), data, read.offset(), read.length()) == 0;
  }

  const std::string data = noise(2 << 20, 1);
  std::string buffer = std::string(3 << 20, '.');
  WatchedHandler requests{service};
  http::Socket socket{"127.0.0.1:0"};
  http::Listener listener{socket, requests, error_page};
  ClientOptions options{.endpoint = "http://127.0.0.1:" + socket.port(),
                        .credentials = [] { return test_credentials; },
                        .fallback = false};
  std::optional<Client> made;
};

}  // namespace b
