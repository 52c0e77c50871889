// Listing and opening devices, and their asynchronous events.
#include <fcntl.h>

#include <cstdlib>
#include <cstring>

#include "abi/boundary.hpp"
#include "link/sysfs.hpp"

using namespace objwire::nic;

namespace {

void install_unsupported(Context& context) {
  lacks<"ibv_alloc_mw">(context.context.ops.alloc_mw);
  lacks<"ibv_bind_mw">(context.context.ops.bind_mw);
  lacks<"ibv_dealloc_mw">(context.context.ops.dealloc_mw);
  lacks<"ibv_advise_mr">(context.advise_mr);
  lacks<"ibv_alloc_null_mr">(context.alloc_null_mr);
  lacks<"ibv_read_counters">(context.read_counters);
  lacks<"ibv_attach_counters_point_flow">(context.attach_counters_point_flow);
  lacks<"ibv_create_counters">(context.create_counters);
  lacks<"ibv_destroy_counters">(context.destroy_counters);
  lacks<"ibv_reg_dm_mr">(context.reg_dm_mr);
  lacks<"ibv_alloc_dm">(context.alloc_dm);
  lacks<"ibv_free_dm">(context.free_dm);
  lacks<"ibv_modify_flow_action_esp">(context.modify_flow_action_esp);
  lacks<"ibv_destroy_flow_action">(context.destroy_flow_action);
  lacks<"ibv_create_flow_action_esp">(context.create_flow_action_esp);
  lacks<"ibv_modify_qp_rate_limit">(context.modify_qp_rate_limit);
  lacks<"ibv_alloc_parent_domain">(context.alloc_parent_domain);
  lacks<"ibv_dealloc_td">(context.dealloc_td);
  lacks<"ibv_alloc_td">(context.alloc_td);
  lacks<"ibv_modify_cq">(context.modify_cq);
  lacks<"ibv_post_srq_ops">(context.post_srq_ops);
  lacks<"ibv_destroy_rwq_ind_table">(context.destroy_rwq_ind_table);
  lacks<"ibv_create_rwq_ind_table">(context.create_rwq_ind_table);
  lacks<"ibv_destroy_wq">(context.destroy_wq);
  lacks<"ibv_modify_wq">(context.modify_wq);
  lacks<"ibv_create_wq">(context.create_wq);
  lacks<"ibv_query_rt_values_ex">(context.query_rt_values);
  lacks<"ibv_destroy_flow">(context.ibv_destroy_flow);
  lacks<"ibv_create_flow">(context.ibv_create_flow);
  lacks<"ibv_open_qp">(context.open_qp);
  lacks<"ibv_create_srq_ex">(context.create_srq_ex);
  lacks<"ibv_open_xrcd">(context.open_xrcd);
  lacks<"ibv_close_xrcd">(context.close_xrcd);
}

/// Whether the path names the state of a port that is down for this process.
bool shows_port_down(const std::string& path) {
  const std::size_t name = path.rfind("/mlx5_");
  if (name == std::string::npos || (!path.ends_with("/state") && !path.ends_with("/phys_state"))) return false;
  const unsigned long device = std::strtoul(&path[name + std::size("/mlx5_") - 1], nullptr, 10);
  const Node::Lock node;
  return device < max_devices && links_for(node->directory, node->label()).port_down[device];
}

}  // namespace

extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  if (count != nullptr) *count = 0;
  return verb(__func__, [&] {
    try {
      const Node::Lock node;
      node->attach();
      ++Directory::Lock(node->directory)->counters.devices_listed;
      auto** list = new ibv_device* [node->adapters.size() + 1] {};
      std::ranges::transform(node->adapters, list, [](Adapter& adapter) { return &adapter; });
      if (count != nullptr) *count = static_cast<int>(node->adapters.size());
      return list;
    } catch (const std::system_error& error) {
      complain(error.what());
      throw;
    }
  });
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }
const char* ibv_get_device_name(ibv_device* device) { return device->name; }
int ibv_get_device_index(ibv_device* device) { return static_cast<int>(static_cast<Adapter*>(device)->index); }

__be64 ibv_get_device_guid(ibv_device* device) {
  __be64 guid = 0;
  std::memcpy(&guid, &link_local_gid(static_cast<Adapter*>(device)->index)[8], sizeof guid);
  return guid;
}

ibv_context* ibv_open_device(ibv_device* device) {
  return verb(__func__, [&] {
    auto context = std::make_unique<Context>();
    context->device = static_cast<Adapter*>(device)->index;
    context->sz = sizeof(verbs_context);
    context->context.device = device;
    context->context.cmd_fd = -1;
    context->context.async_fd = context->events.fd();
    context->context.num_comp_vectors = limits::completion_vectors;
    context->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
    install_unsupported(*context);
    install_queries(*context);
    install_completions(*context);
    install_queue_pairs(*context);
    install_posting(*context);
    const Node::Lock node;
    node->start();
    ++Directory::Lock(node->directory)->counters.devices_opened;
    node->contexts.insert(context.get());
    return &context.release()->context;
  });
}

/// As in the kernel, what the program left open stops working. As in the real library, its memory is not freed.
int ibv_close_device(ibv_context* context) {
  const int code = verb(__func__, [&] {
    const Node::Lock node;
    for (const auto& [number, qp] : std::unordered_map(node->queue_pairs)) {
      if (qp->qp_base.context == context) retire(*node, *qp);
    }
    for (const Region* region : node->memory.regions_of(context)) revoke(*node, *region);
    node->contexts.erase(&Context::of(context));
    delete &Context::of(context);
  });
  return minus_one_unless_zero(code);
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return Context::of(context).events.pop(*event);
}

void ibv_ack_async_event(ibv_async_event* event) {
  const auto acknowledge = [](const auto* object) { Context::of(object->context).events.acknowledge(object, 1); };
  switch (event->event_type) {
    case IBV_EVENT_CQ_ERR: return acknowledge(event->element.cq);
    case IBV_EVENT_SRQ_LIMIT_REACHED: return acknowledge(event->element.srq);
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED: return acknowledge(event->element.qp);
    default: return;
  }
}

const char* ibv_get_sysfs_path() {
  const char* path = verb(__func__, [] { return Node::instance().sysfs_path.c_str(); });
  return path != nullptr ? path : "/sys";
}

int ibv_read_sysfs_file(const char* directory, const char* file, char* buffer, std::size_t size) {
  Fd source;
  verb(__func__, [&] {
    const Fd folder(::open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
    const char* suffix = shows_port_down(std::string(directory) + "/" + file) ? port_down_suffix : "";
    source = Fd(::openat(folder.get(), (std::string(file) + suffix).c_str(), O_RDONLY | O_CLOEXEC));
  });
  if (size == 0) return -1;
  ssize_t length = source ? ::read(source.get(), buffer, size) : -1;
  if (length > 0 && buffer[length - 1] == '\n') --length;
  if (length < 0 || static_cast<std::size_t>(length) == size) return -1;
  buffer[length] = '\0';
  return static_cast<int>(length);
}

// No page is pinned, so a fork needs no preparation.
int ibv_fork_init() { return 0; }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
int ibv_dontfork_range(void* /*base*/, std::size_t /*size*/) { return 0; }
int ibv_dofork_range(void* /*base*/, std::size_t /*size*/) { return 0; }

}  // extern "C"
