#include "http/watchdog.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <vector>

namespace b::http {

Watchdog::~Watchdog() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  stopped_.notify_one();
  lock.unlock();
  thread_.join();
}

Watch& Watchdog::add(int socket) {
  const std::lock_guard lock(mutex_);
  Watch& watch = watches_.try_emplace(socket, patience_).first->second;
  if (watches_.size() > max_connections_) make_room(socket);
  return watch;
}

void Watchdog::make_room(int newcomer) {
  // So that a burst of idle connections does not push out a transfer that is between two strides.
  constexpr std::chrono::seconds head_start{1};
  size_t open = 0;
  int slowest = newcomer;
  auto earliest = Clock::time_point::max();
  for (const auto& [socket, watch] : watches_) {
    auto due = watch.due();
    const bool paused = due == Clock::time_point::max();
    if (watch.closed && !paused) continue;  // Its thread is about to end.
    ++open;
    if (socket == newcomer || paused) continue;
    if (watch.serving) due += head_start;
    if (due < earliest) {
      earliest = due;
      slowest = socket;
    }
  }
  if (open > max_connections_) cut_off(slowest);
}

void Watchdog::cut_off(int socket) {
  shutdown(socket, SHUT_RDWR);
  watches_.at(socket).closed = true;
}

void Watchdog::remove(int socket) {
  const std::lock_guard lock(mutex_);
  watches_.erase(socket);
}

void Watchdog::run() {
  std::unique_lock lock(mutex_);
  const auto period = std::min<Clock::duration>(patience_ / 20, std::chrono::milliseconds(250));
  while (!stopped_.wait_for(lock, period, [&] { return stopping_; })) {
    std::vector<pollfd> events;
    for (const auto& [socket, watch] : watches_) {
      if (Clock::now() > watch.due()) cut_off(socket);
      events.push_back({socket, POLLRDHUP, 0});
    }
    poll(events.data(), events.size(), 0);
    for (const pollfd& event : events) {
      if (event.revents != 0) watches_.at(event.fd).closed = true;
    }
  }
}

}  // namespace b::http
