// Cuts off clients that are too slow. A time-out for idle connections would not: a byte now and then defeats it.
// Also makes room for new connections, and notices clients that have left.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "base/failure.hpp"

namespace b::http {

/// The time that one connection's client has left. Only that connection's thread changes the time.
class Watch {
 public:
  /// The bytes of a body that earn a client its full time again.
  static constexpr size_t stride = 64 << 10;

  /// Stops the clock for as long as it exists, since the client is not to blame for the server's time.
  class Pause {
   public:
    explicit Pause(Watch& watch) : watch_(watch), left_(watch.due_.exchange(Clock::time_point::max()) - Clock::now()) {}
    Pause(const Pause&) = delete;
    ~Pause() { watch_.due_ = Clock::now() + left_; }

   private:
    Watch& watch_;
    Clock::duration left_;
  };

  explicit Watch(Clock::duration patience) : patience_(patience) { restart(); }
  void restart() {
    moved_ = 0;
    due_ = Clock::now() + patience_;
  }
  void count(size_t bytes) {
    if ((moved_ += bytes) >= stride) restart();
  }
  /// The end of time during a Pause.
  Clock::time_point due() const { return due_; }

  /// Whether a handler has accepted a request of the client's, and that is still under way.
  std::atomic<bool> serving = false;
  /// Raised by the watchdog once either end has closed the connection.
  std::atomic<bool> closed = false;

 private:
  Clock::duration patience_;
  size_t moved_ = 0;
  std::atomic<Clock::time_point> due_{Clock::time_point::max()};
};

/// Shuts down each socket whose watch has expired. Thread-safe.
class Watchdog {
 public:
  Watchdog(Clock::duration patience, size_t max_connections) : patience_(patience), max_connections_(max_connections) {}
  ~Watchdog();

  /// The watch lasts until remove(), which has to come before the socket is closed. If there is no room, this shuts
  /// down the socket whose client has kept the server waiting longest, or the new one if the server waits for none.
  Watch& add(int socket);
  void remove(int socket);

 private:
  void run();
  void make_room(int newcomer);
  void cut_off(int socket);

  Clock::duration patience_;
  size_t max_connections_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  std::map<int, Watch> watches_;
  std::thread thread_{[this] { run(); }};
};

}  // namespace b::http
