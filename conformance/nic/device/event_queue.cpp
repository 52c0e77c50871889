#include "device/event_queue.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

namespace objwire::nic {

EventQueue::EventQueue() {
  int ends[2];
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "create an event descriptor");
  reader_ = Fd(ends[0]);
  writer_ = Fd(ends[1]);
}

void EventQueue::push(const ibv_async_event& event, const void* object) {
  const std::lock_guard lock(mutex_);
  events_.emplace_back(event, object);
  delivered_.try_emplace(object);
  readable_ = true;
  ::send(writer_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);  // If it is full, it is readable already.
}

void EventQueue::drain_if_empty() {
  if (!events_.empty() || !std::exchange(readable_, false)) return;
  char bytes[512];
  while (::recv(reader_.get(), bytes, sizeof bytes, MSG_DONTWAIT) == sizeof bytes) continue;
}

[[gnu::noinline]] bool EventQueue::try_pop(ibv_async_event& event) noexcept {
  const NoCancel no_cancel;
  const std::lock_guard lock(mutex_);
  const bool found = !events_.empty();
  if (found) {
    event = events_.front().first;
    ++delivered_.find(events_.front().second)->second;
    events_.pop_front();
  }
  drain_if_empty();
  return found;
}

// Programs cancel threads that wait here, so this frame must have nothing to unwind.
int EventQueue::pop(ibv_async_event& event) {
  char byte = 0;
  while (!try_pop(event)) {
    if (::recv(reader_.get(), &byte, 1, MSG_PEEK) <= 0) return -1;
  }
  return 0;
}

void EventQueue::acknowledge(const void* object, unsigned count) {
  const std::lock_guard lock(mutex_);
  const auto found = delivered_.find(object);
  if (found != delivered_.end()) found->second -= std::min(count, found->second);
  acknowledged_.notify_all();
}

void EventQueue::forget(const void* object) {
  std::unique_lock lock(mutex_);
  if (!delivered_.contains(object)) return;
  std::erase_if(events_, [&](const auto& entry) { return entry.second == object; });
  drain_if_empty();
  require(acknowledged_.wait_for(lock, std::chrono::seconds(5), [&] { return delivered_[object] == 0; }),
          "an event was never acknowledged; the real library would wait for ever", EBUSY);
  delivered_.erase(object);
}

}  // namespace objwire::nic
