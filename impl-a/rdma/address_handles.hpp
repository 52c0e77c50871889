// The address handles of one device, kept for reuse.
#pragma once

#include <map>

#include "base/deadline.hpp"
#include "rdma/device.hpp"

namespace objwire::rdma {

/// Safe to use from many threads. No caller waits while another's address is looked up.
class AddressHandles {
 public:
  explicit AddressHandles(DevicePtr device) : device_(std::move(device)) {}

  /// On RoCE it fails, after a second, if nobody has that address.
  Result<std::shared_ptr<ibv_ah>> find(const Source& from, const PortAddress& to);
  /// For an address that a transfer did not reach: it may have moved to another card.
  void forget(const PortAddress& to);

 private:
  struct Entry {
    Source from;
    std::shared_ptr<ibv_ah> handle;
    Clock::time_point made;
  };

  const DevicePtr device_;
  std::mutex mutex_;
  std::map<PortAddress, Entry> entries_;
};

}  // namespace objwire::rdma
