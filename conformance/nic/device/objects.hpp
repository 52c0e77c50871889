// The simple verbs objects. Each extends the structure that the program sees. The node's lock guards them.
#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <vector>

#include "device/device_memory.hpp"
#include "device/event_queue.hpp"
#include "device/pinning.hpp"
#include "device/route.hpp"
#include "link/layout.hpp"

struct mlx5dv_qp_init_attr;

namespace objwire::nic {

namespace limits {
constexpr std::uint32_t work_requests = 32768;
constexpr std::uint32_t scatter_entries = 30;
constexpr std::uint32_t inline_bytes = 828;
constexpr std::uint32_t completions = (1U << 22U) - 1;
constexpr std::uint8_t reads = 16;
constexpr int completion_vectors = 8;
constexpr int objects = 1 << 18;
}  // namespace limits

struct Adapter : ibv_device {
  unsigned index = 0;
};

struct Context : verbs_context {
  static Context& of(ibv_context* context) { return *static_cast<Context*>(verbs_get_ctx(context)); }

  unsigned device = 0;
  EventQueue events;
  /// How libmlx5 reaches this library, which exports no symbol of its own.
  ibv_qp* (*create_mlx5_qp)(ibv_context*, ibv_qp_init_attr_ex*, mlx5dv_qp_init_attr*) = nullptr;
};

struct Domain : ibv_pd {
  unsigned users = 0;
};

struct Region : ibv_mr {
  std::uint64_t iova = 0;
  std::uint32_t access = 0;
  std::optional<DeviceRange> device;  // If the memory is a GPU's.
  PinnedPages pinned;
  KeyPool pool;
};

struct AddressHandle : ibv_ah {
  Route route;
};

struct Receive {
  std::uint64_t id = 0;
  std::vector<ibv_sge> scatter;
};

struct ReceiveQueue {
  std::uint32_t depth = 0;
  std::uint32_t max_scatter = 0;
  std::deque<Receive> posted;
};

struct SharedReceiveQueue : ibv_srq {
  ReceiveQueue queue;
  std::uint32_t limit = 0;
  unsigned users = 0;
  PinnedPages pinned;
};

struct CompletionChannel : ibv_comp_channel {
  EventQueue events;
};

}  // namespace objwire::nic
