// Events behind a pollable descriptor: a completion channel's, or a context's asynchronous ones.
#pragma once

#include <infiniband/verbs.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "link/system.hpp"

namespace objwire::nic {

/// Thread-safe, without the node's lock. The descriptor is readable exactly while an event is queued.
class EventQueue {
 public:
  EventQueue();
  int fd() const { return reader_.get(); }

  /// `object` is what the event must be acknowledged for, if anything.
  void push(const ibv_async_event& event, const void* object);
  /// Blocks as a read of the descriptor would. Returns 0, or -1 with errno.
  int pop(ibv_async_event& event);
  void acknowledge(const void* object, unsigned count);
  /// Drops the object's queued events, and waits until those that were delivered have been acknowledged.
  void forget(const void* object);

 private:
  bool try_pop(ibv_async_event& event) noexcept;
  void drain_if_empty();

  Fd reader_;
  Fd writer_;
  std::mutex mutex_;
  bool readable_ = false;  // Asking an empty queue for an event costs one system call, as it does on a card.
  std::condition_variable acknowledged_;
  std::deque<std::pair<ibv_async_event, const void*>> events_;
  std::map<const void*, unsigned> delivered_;
};

}  // namespace objwire::nic
