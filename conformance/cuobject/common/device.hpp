// An open RoCE device, and owners for the verbs objects that are made on it.
#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <memory>

#include "common/token.hpp"

namespace objwire::cuobject {

struct VerbsDeleter {
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* pd) const { ibv_dealloc_pd(pd); }
  void operator()(ibv_mr* mr) const { ibv_dereg_mr(mr); }
  void operator()(ibv_cq* cq) const { ibv_destroy_cq(cq); }
  void operator()(ibv_srq* srq) const { ibv_destroy_srq(srq); }
  void operator()(ibv_qp* qp) const { ibv_destroy_qp(qp); }
  void operator()(ibv_ah* ah) const { ibv_destroy_ah(ah); }
};

template <class Object>
using Owned = std::unique_ptr<Object, VerbsDeleter>;

/// One RoCE v2 address of a device, with a protection domain.
struct Device {
  Owned<ibv_context> context;
  Owned<ibv_pd> pd;
  std::uint8_t port = 0;
  std::uint8_t gid_index = 0;
  Gid gid{};
  ibv_mtu mtu = IBV_MTU_1024;

  /// Opens the first device that has a RoCE v2 address for which `is_wanted` holds. Returns null if there is none.
  static std::shared_ptr<Device> open(const std::function<bool(const Gid&)>& is_wanted);

  Owned<ibv_mr> register_memory(void* start, std::size_t size, unsigned access) const;
};

}  // namespace objwire::cuobject
