// Threads for tasks that block, such as calls and connections. Making one costs as much as a small transfer, so each
// waits a while for another task.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace objwire {

/// Safe to use from many threads, and from a task.
class Workers {
 public:
  Workers() = default;
  Workers(const Workers&) = delete;
  ~Workers() { finish(); }

  /// Runs it at once, never behind another. Throws std::system_error if that needs a thread and there can be none.
  void run(std::function<void()> task);
  /// Waits that long for every task to end, and says whether they have.
  bool finish_within(std::chrono::milliseconds time);
  /// Waits for every task, and ends the threads.
  void finish();

 private:
  using Threads = std::list<std::jthread>;
  void work(Threads::iterator self);

  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable ended_;
  std::deque<std::function<void()>> tasks_;
  std::size_t free_ = 0;  ///< Threads that are not running a task.
  bool finishing_ = false;
  Threads running_;
  Threads finished_;
};

}  // namespace objwire
