// Devices, event channels, identifiers and their events.
#include "manager.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cstring>

#include "link/names.hpp"

namespace objwire::nic::cm {
namespace {

std::unique_ptr<Manager> open_devices() {
  auto manager = std::make_unique<Manager>();
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(nullptr), ibv_free_device_list);
  require(list != nullptr, "list the devices", ENODEV);
  for (ibv_device** device = list.get(); *device != nullptr; ++device) {
    manager->contexts.push_back(ibv_open_device(*device));
    require(manager->contexts.back() != nullptr, "open a device", ENODEV);
  }
  return manager;
}

EventChannel* create_channel(Manager& manager) {
  auto channel = std::make_unique<EventChannel>();
  manager.channels.insert(channel.get());
  return channel.release();
}

void destroy_channel(Manager& manager, rdma_event_channel* channel) {
  manager.channels.erase(channel);
  delete static_cast<EventChannel*>(channel);
}

/// Null if there is none yet.
rdma_cm_event* next_event(Manager& manager, EventChannel& channel) {
  for (epoll_event ready{}; channel.events.empty() && ::epoll_wait(channel.fd, &ready, 1, 0) == 1;) {
    if (ready.data.ptr == nullptr) break;
    receive(manager, *static_cast<Identifier*>(ready.data.ptr));
  }
  if (channel.events.empty()) return nullptr;
  auto* event = new Event(channel.events.front());
  channel.events.pop_front();
  channel.update_signal();
  if (event->param.conn.private_data_len > 0) event->param.conn.private_data = event->private_data.data();
  return event;
}

void destroy(Manager& manager, Identifier& id) {
  EventChannel& channel = id.events();
  std::vector<rdma_cm_id*> unseen;  // The requests that the program has not been told of.
  std::erase_if(channel.events, [&](const Event& event) {
    if (event.listen_id == &id) unseen.push_back(event.id);
    return event.id == &id || event.listen_id == &id;
  });
  channel.update_signal();
  for (rdma_cm_id* child : unseen) destroy(manager, identifier(child));
  id.adopt({});
  delete static_cast<Event*>(id.event);
  if (id.is_synchronous) destroy_channel(manager, id.channel);
  delete &id;
}

}  // namespace

std::recursive_mutex& mutex() {
  static auto* const shared = new std::recursive_mutex;
  return *shared;
}

Manager& Manager::instance() {
  static Manager* manager = nullptr;  // Guarded by mutex().
  if (manager == nullptr) manager = open_devices().release();
  return *manager;
}

Identifier& Manager::create(rdma_event_channel* channel, void* context, rdma_port_space space) {
  auto id = std::make_unique<Identifier>();
  id->is_synchronous = channel == nullptr;
  id->channel = channel != nullptr ? channel : create_channel(*this);
  id->context = context;
  id->ps = space;
  id->qp_type = space == RDMA_PS_UDP || space == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
  return *id.release();
}

EventChannel::EventChannel()
    : rdma_event_channel{},
      poller(checked(::epoll_create1(EPOLL_CLOEXEC), "create an event channel")),
      signal(checked(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "create an event channel")) {
  fd = poller.get();
  watch(EPOLL_CTL_ADD, signal.get(), nullptr);
}

void EventChannel::watch(int operation, int descriptor, void* owner) const {
  epoll_event event{.events = EPOLLIN, .data = {.ptr = owner}};
  checked(::epoll_ctl(poller.get(), operation, descriptor, &event), "watch a connection");
}

void EventChannel::update_signal() const {
  eventfd_t count = 0;
  events.empty() ? ::eventfd_read(signal.get(), &count) : ::eventfd_write(signal.get(), 1);
}

void Identifier::adopt(Fd connection) {
  if (socket) events().watch(EPOLL_CTL_DEL, socket.get(), this);
  socket = std::move(connection);
  if (socket) events().watch(EPOLL_CTL_ADD, socket.get(), this);
}

Event& Identifier::report(rdma_cm_event_type type, int status) {
  Event& queued = events().events.emplace_back(Event{{.id = this, .event = type, .status = status}});
  events().update_signal();
  return queued;
}

int complete(rdma_cm_id* id, int status) {
  if (status != 0 || !identifier(id).is_synchronous) return status;
  rdma_ack_cm_event(std::exchange(id->event, nullptr));
  if (rdma_get_cm_event(id->channel, &id->event) != 0) return -1;
  if (id->event->status == 0) return 0;
  errno = id->event->event == RDMA_CM_EVENT_REJECTED ? ECONNREFUSED : std::abs(id->event->status);
  return -1;
}

extern "C" {

ibv_context** rdma_get_devices(int* count) {
  ibv_context** list = nullptr;
  if (count != nullptr) *count = 0;
  locked([&](Manager& manager) {
    list = new ibv_context* [manager.contexts.size() + 1] {};
    std::ranges::copy(manager.contexts, list);
    if (count != nullptr) *count = static_cast<int>(manager.contexts.size());
  });
  return list;
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

rdma_event_channel* rdma_create_event_channel() {
  rdma_event_channel* channel = nullptr;
  locked([&](Manager& manager) { channel = create_channel(manager); });
  return channel;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  locked([&](Manager& manager) { destroy_channel(manager, channel); });
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space space) {
  return locked([&](Manager& manager) { *id = &manager.create(channel, context, space); });
}

int rdma_destroy_id(rdma_cm_id* id) {
  return locked([&](Manager& manager) {
    // A program may have destroyed the channel first.
    if (manager.channels.contains(id->channel)) return destroy(manager, identifier(id));
    delete &identifier(id);
  });
}

int rdma_migrate_id(rdma_cm_id* handle, rdma_event_channel* channel) {
  return locked([&](Manager& manager) {
    Identifier& id = identifier(handle);
    require(channel != nullptr || !id.is_synchronous, "the identifier is synchronous already");
    EventChannel& from = id.events();
    EventChannel& to = channel != nullptr ? *static_cast<EventChannel*>(channel) : *create_channel(manager);
    if (&from == &to) return;
    const auto move_to_channel = [&](Identifier& moved) {
      if (moved.socket) from.watch(EPOLL_CTL_DEL, moved.socket.get(), &moved);
      if (moved.socket) to.watch(EPOLL_CTL_ADD, moved.socket.get(), &moved);
      moved.channel = &to;
    };
    move_to_channel(id);
    for (const Event& event : std::exchange(from.events, {})) {
      if (event.listen_id == &id) move_to_channel(identifier(event.id));
      (event.id->channel == &to ? to : from).events.push_back(event);
    }
    from.update_signal();
    to.update_signal();
    if (std::exchange(id.is_synchronous, channel == nullptr)) destroy_channel(manager, &from);
  });
}

// Programs cancel threads that wait here, so this frame must have nothing to unwind.
int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  for (pollfd readable{.events = POLLIN};;) {
    const int status = locked([&](Manager& manager) {
      require(manager.channels.contains(channel), "the channel has been destroyed", EBADF);
      *event = next_event(manager, *static_cast<EventChannel*>(channel));
      readable.fd = channel->fd;
      require(*event != nullptr || (::fcntl(channel->fd, F_GETFL) & O_NONBLOCK) == 0, "there is no event", EAGAIN);
    });
    if (status != 0 || *event != nullptr) return status;
    if (::poll(&readable, 1, -1) < 0) return -1;
  }
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  delete static_cast<Event*>(event);
  return 0;
}

/// Only the time-out makes a difference here. The other options are about networks that the NIC does not have.
int rdma_set_option(rdma_cm_id* id, int level, int name, void* value, std::size_t length) {
  return locked([&](Manager&) {
    require(level == RDMA_OPTION_ID && name <= RDMA_OPTION_ID_ACK_TIMEOUT, "no such option", ENOSYS);
    if (name != RDMA_OPTION_ID_ACK_TIMEOUT) return;
    require(length == 1, "the time-out is one byte");
    std::memcpy(&identifier(id).ack_timeout, value, 1);
  });
}

const char* rdma_event_str(rdma_cm_event_type type) {
  static constexpr const char* names[] = {
      "RDMA_CM_EVENT_ADDR_RESOLVED",  "RDMA_CM_EVENT_ADDR_ERROR",      "RDMA_CM_EVENT_ROUTE_RESOLVED",
      "RDMA_CM_EVENT_ROUTE_ERROR",    "RDMA_CM_EVENT_CONNECT_REQUEST", "RDMA_CM_EVENT_CONNECT_RESPONSE",
      "RDMA_CM_EVENT_CONNECT_ERROR",  "RDMA_CM_EVENT_UNREACHABLE",     "RDMA_CM_EVENT_REJECTED",
      "RDMA_CM_EVENT_ESTABLISHED",    "RDMA_CM_EVENT_DISCONNECTED",    "RDMA_CM_EVENT_DEVICE_REMOVAL",
      "RDMA_CM_EVENT_MULTICAST_JOIN", "RDMA_CM_EVENT_MULTICAST_ERROR", "RDMA_CM_EVENT_ADDR_CHANGE",
      "RDMA_CM_EVENT_TIMEWAIT_EXIT"};
  return name_in(names, type);
}

}  // extern "C"
}  // namespace objwire::nic::cm
