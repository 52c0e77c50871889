#include "verbs_spy.hpp"

#include <mutex>
#include <utility>

namespace {

std::mutex spy_mutex;
b::VerbsSpy* spy = nullptr;
decltype(verbs_context::query_port) real_query_port = nullptr;
thread_local bool event_is_made_up = false;

template <typename Action>
void with_spy(Action action) {
  const std::lock_guard lock(spy_mutex);
  if (spy) action();
}

int query_edited_port(ibv_context* context, uint8_t port, ibv_port_attr* attr, size_t size) {
  const int result = real_query_port(context, port, attr, size);
  with_spy([&] {
    if (spy->edits.contains(context)) spy->edits[context](*attr);
  });
  return result;
}

}  // namespace

namespace b {

VerbsSpy::VerbsSpy() {
  const std::lock_guard lock(spy_mutex);
  spy = this;
}

VerbsSpy::~VerbsSpy() {
  const std::lock_guard lock(spy_mutex);
  spy = nullptr;
}

void VerbsSpy::change_port(ibv_context* context, ibv_event_type event, std::function<void(ibv_port_attr&)> edit) {
  const std::lock_guard lock(spy_mutex);
  auto& query = verbs_get_ctx(context)->query_port;
  if (query != query_edited_port) real_query_port = std::exchange(query, query_edited_port);
  edits[context] = std::move(edit);
  events[context] = event;
}

}  // namespace b

extern "C" {

decltype(ibv_reg_mr_iova2) __real_ibv_reg_mr_iova2;
decltype(ibv_create_cq) __real_ibv_create_cq;
decltype(ibv_create_ah) __real_ibv_create_ah;
decltype(ibv_modify_qp) __real_ibv_modify_qp;
decltype(ibv_get_async_event) __real_ibv_get_async_event;
decltype(ibv_ack_async_event) __real_ibv_ack_async_event;
decltype(_ibv_query_gid_ex) __real__ibv_query_gid_ex;

ibv_mr* __wrap_ibv_reg_mr_iova2(ibv_pd* domain, void* pointer, size_t length, uint64_t address, unsigned access) {
  with_spy([&] { spy->registrations.push_back({reinterpret_cast<uintptr_t>(pointer), length, address, access}); });
  return __real_ibv_reg_mr_iova2(domain, pointer, length, address, access);
}

ibv_cq* __wrap_ibv_create_cq(ibv_context* context, int depth, void* user, ibv_comp_channel* channel, int vector) {
  if (channel) with_spy([&] { spy->vectors.push_back(vector); });
  return __real_ibv_create_cq(context, depth, user, channel, vector);
}

ibv_ah* __wrap_ibv_create_ah(ibv_pd* domain, ibv_ah_attr* attr) {
  with_spy([&] { spy->handles.push_back(*attr); });
  return __real_ibv_create_ah(domain, attr);
}

int __wrap_ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask) {
  std::function<int(const ibv_qp_attr&)> hook;
  with_spy([&] {
    if (mask & IBV_QP_PATH_MTU) spy->mtus.push_back(128 << attr->path_mtu);
    if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) && qp->qp_type != IBV_QPT_RC)
      spy->dc_read_depths.push_back(attr->max_rd_atomic);
    if (mask & IBV_QP_DEST_QPN) hook = spy->before_rc_rtr;
  });
  const int error = hook ? hook(*attr) : 0;
  return error != 0 ? error : __real_ibv_modify_qp(qp, attr, mask);
}

int __wrap_ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  with_spy([&] {
    const auto raised = spy->events.extract(context);
    if (!raised) return;
    event->event_type = raised.mapped();
    event->element.port_num = 1;
    event_is_made_up = true;
  });
  return event_is_made_up ? 0 : __real_ibv_get_async_event(context, event);
}

void __wrap_ibv_ack_async_event(ibv_async_event* event) {
  if (!std::exchange(event_is_made_up, false)) __real_ibv_ack_async_event(event);
}

int __wrap__ibv_query_gid_ex(ibv_context* context, uint32_t port, uint32_t index, ibv_gid_entry* entry, uint32_t flags,
                             size_t size) {
  int result = __real__ibv_query_gid_ex(context, port, index, entry, flags, size);
  with_spy([&] {
    if (spy->hide_ipv4 && entry->gid.global.subnet_prefix == 0) result = ENODATA;
  });
  return result;
}
}
