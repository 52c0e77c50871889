// The node's thread, which sleeps until a peer, a controller or a deadline needs it.
#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include <csignal>

#include "device/node.hpp"

namespace objwire::nic {
namespace {

constexpr std::chrono::milliseconds owner_check_interval{50};
constexpr std::chrono::microseconds busy_gap{1000};
constexpr std::chrono::microseconds vigil{300};

bool has_cores_to_spare() {
  cpu_set_t cores{};
  return ::sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) >= 4;
}

}  // namespace

void Node::watch(int operation, int fd, std::uint32_t events) const {
  epoll_event event{.events = events, .data = {.fd = fd}};
  checked(::epoll_ctl(poller_.get(), operation, fd, &event), "watch a descriptor");
}

void Node::start_agent() try {
  timer_ = Fd(checked(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), "create a timer"));
  poller_ = Fd(checked(::epoll_create1(EPOLL_CLOEXEC), "create a poller"));
  watch(EPOLL_CTL_ADD, timer_.get(), EPOLLIN);
  watch(EPOLL_CTL_ADD, listener_.get(), EPOLLIN | EPOLLET);

  // The program's signals are not for this thread.
  sigset_t all;
  sigset_t previous;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread{};
  const auto body = [](void* self) -> void* { static_cast<Node*>(self)->run(); };
  const int code = ::pthread_create(&thread, nullptr, body, this);
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  require(code == 0, "start the agent thread", code);
  ::pthread_setname_np(thread, "objwire-nic");
  ::pthread_detach(thread);
} catch (const std::exception&) {
  poller_ = {};
  listener_ = {};
  throw;
}

void Node::run() {
  const int poller = poller_.get();
  std::array<epoll_event, 32> events{};
  for (;;) {
    const int count = ::epoll_wait(poller, events.data(), events.size(), attend_to_devices() ? 0 : -1);
    if (count < 0 && errno != EINTR) {
      complain("the program closed the NIC's descriptors; no more work will complete");
      for (;;) ::pause();
    }
    for (int index = 0; index < count; ++index) {
      try {
        const Lock lock;
        dispatch(events[index].data.fd);
      } catch (const std::exception& error) {
        complain(error.what());
      }
    }
  }
}

bool Node::attend_to_devices() try {
  const std::optional<bool> news = borrower.has_news();
  if (news == true) {
    const Lock lock;
    borrower.collect();
    stay_awake();
  }
  return news.has_value() || Clock::now() < awake_until_.load();
} catch (const std::exception& error) {
  complain(error.what());
  return true;
}

void Node::stay_awake() {
  static const bool may_spin = has_cores_to_spare();
  const auto now = Clock::now();
  if (may_spin && now < std::exchange(device_used_, now) + busy_gap) awake_until_ = now + vigil;
}

void Node::dispatch(int fd) {
  if (fd == timer_.get()) {
    const itimerspec never{};
    ::timerfd_settime(fd, 0, &never, nullptr);
    alarm_ = Clock::time_point::max();
    accept_callers();
    review();
  } else if (fd == listener_.get()) {
    accept_callers();
  } else if (const auto found = channels_.find(fd); found != channels_.end()) {
    serve(std::shared_ptr(found->second));
  }
}

void Node::accept_callers() {
  for (;;) {
    const int fd = ::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
      if (errno != EAGAIN) review_by(Clock::time_point::max());  // Out of descriptors, for now.
      return;
    }
    auto channel = std::make_shared<Channel>(Fd(fd), Channel::Role::target);
    watch(EPOLL_CTL_ADD, fd, EPOLLIN);
    channels_.emplace(fd, std::move(channel));
  }
}

void Node::serve(const std::shared_ptr<Channel>& channel) {
  const bool is_initiator = channel->role() == Channel::Role::initiator;
  const auto give_turns = [&] {
    while (const auto flow = channel->next_turn()) {
      is_initiator ? requester.resume(*flow) : responder.resume(*channel, *flow);
    }
  };
  bool is_open = false;
  try {
    is_open = channel->receive([&](const Frame& frame, const Extent& payload) {
      give_turns();
      if (frame.kind == Frame::Kind::credit) return;
      is_initiator ? requester.handle(frame, payload) : responder.handle(channel, frame, payload);
    });
  } catch (const std::exception& error) {
    complain(std::string("dropping a connection: ") + error.what());
  }
  if (!is_open) drop(channel);
}

void Node::drop(const std::shared_ptr<Channel>& channel) {
  ::epoll_ctl(poller_.get(), EPOLL_CTL_DEL, channel->socket(), nullptr);
  channels_.erase(channel->socket());
  std::erase_if(outbound_, [&](const auto& entry) { return entry.second == channel; });
  requester.lose(*channel);
  responder.lose(*channel);
  borrower.lose(*channel);
  review();  // A controller connects just to ask for this, and waits for the close.
  flush();
  ::shutdown(channel->socket(), SHUT_RDWR);
  channel->close();
}

std::shared_ptr<Channel> Node::channel_to(std::uint32_t qpn) try {
  const std::uint32_t owner = directory.node_with(qpn);
  if (owner == 0) return nullptr;
  if (const auto found = outbound_.find(owner); found != outbound_.end()) return found->second;
  Fd socket = directory.connect(owner);
  if (!socket) return nullptr;
  auto channel = std::make_shared<Channel>(std::move(socket), Channel::Role::initiator);
  watch(EPOLL_CTL_ADD, channel->socket(), EPOLLIN);
  return outbound_[owner] = channels_[channel->socket()] = channel;
} catch (const std::system_error& error) {
  if (error.code().value() != EPIPE) complain(std::string("cannot reach a target: ") + error.what());
  return nullptr;
}

void Node::flush() noexcept {
  for (const auto& [socket, channel] : channels_) {
    const bool is_full = !channel->flush();
    if (std::exchange(channel->awaits_writable, is_full) == is_full) continue;
    epoll_event event{.events = is_full ? EPOLLIN | EPOLLOUT : std::uint32_t{EPOLLIN}, .data = {.fd = socket}};
    ::epoll_ctl(poller_.get(), EPOLL_CTL_MOD, socket, &event);
  }
}

void Node::announce_changes(const Links& before) {
  for (Context* context : contexts) {
    const auto raise = [&](ibv_event_type type) {
      context->events.push({.element = {.port_num = 1}, .event_type = type}, nullptr);
    };
    const Topology::Port& was = before.topology.ports[context->device];
    const Topology::Port& is = topology().ports[context->device];
    const bool was_up = !before.port_down[context->device];
    const bool is_up = !links_.port_down[context->device];
    if (was_up && (!is_up || is.mtu != was.mtu)) raise(IBV_EVENT_PORT_ERR);
    if (is_up && (!was_up || is.mtu != was.mtu)) raise(IBV_EVENT_PORT_ACTIVE);
    if (topology().is_roce() && (is.ipv4 != was.ipv4 || is.ipv6 != was.ipv6)) raise(IBV_EVENT_GID_CHANGE);
  }
}

void Node::review() {
  const Links before = std::exchange(links_, links_for(directory, label_));
  announce_changes(before);
  if (links_.dead.any()) review_by(Clock::time_point::max());
  if (links_.dead != before.dead) responder.recall_leases();
  requester.review();
  responder.review();
  borrower.review();
}

void Node::wake_at(Clock::time_point time) {
  if (time >= alarm_) return;
  alarm_ = time;
  const auto nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
  const itimerspec when{.it_value = {.tv_sec = nanoseconds / 1'000'000'000, .tv_nsec = nanoseconds % 1'000'000'000}};
  ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

void Node::review_by(Clock::time_point time) { wake_at(std::min(time, Clock::now() + owner_check_interval)); }

}  // namespace objwire::nic
