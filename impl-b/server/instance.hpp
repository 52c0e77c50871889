#pragma once

#include "base/subnet.hpp"
#include "server/fabric.hpp"
#include "server/queues.hpp"
#include "server/session.hpp"
#include "store/store.hpp"

namespace b {

/// One run of the server: what all its requests share.
struct Instance {
  std::string name;  ///< For x-amz-rdma-instance.
  Credentials credentials;
  std::unique_ptr<Store> store;
  std::unique_ptr<Fabric> fabric;  ///< Null with no RDMA device.
  std::vector<Subnet> allowed;     ///< What a token or a Connect may name. Empty for anything.
  Sessions sessions;
  std::atomic<size_t> connecting = 0;  ///< RC connections that are being made, and are not yet in a session.
  Queues queues;                       ///< Last, so that their threads end before what they use does.

  bool may_reach(const Address& client) const {
    return allowed.empty() || std::ranges::any_of(allowed, [&](const Subnet& one) { return one.contains(client); });
  }
};

}  // namespace b
