// A server's cache of address handles. Making one is a system call, and on RoCE a look-up that can take a second.
#pragma once

#include <map>

#include "verbs/device.hpp"

struct ibv_ah;

namespace b::verbs {

/// Thread-safe. A handle lives for as long as anybody holds it, in the cache or not.
class AddressHandles {
 public:
  static constexpr size_t capacity = 1024;

  explicit AddressHandles(const Device& device) : device_(device) {}

  /// The handle from `port` to `peer`, or null if the port has no route there. Throws Unreachable or Error. Nobody
  /// waits for another caller's look-up.
  std::shared_ptr<ibv_ah> find(const std::shared_ptr<const Port>& port, const Address& peer);
  /// Call it after a failed transfer. A RoCE handle holds the peer's Ethernet address, which may have changed.
  void forget(const Address& peer);

 private:
  struct Entry {
    std::shared_ptr<const Port> port;
    std::shared_ptr<ibv_ah> handle;
    uint64_t last_use = 0;
  };

  const Device& device_;
  std::mutex mutex_;
  std::map<Address, Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace b::verbs
