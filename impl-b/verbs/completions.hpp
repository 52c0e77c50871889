// A server's completion queue, and the thread that sleeps on it and wakes whoever posted.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "base/failure.hpp"
#include "verbs/device.hpp"

struct ibv_cq;
struct ibv_comp_channel;

namespace b::verbs {

class Completions {
 public:
  /// More than the operations that a server can have in flight. A queue counts as locked memory, so it is kept small.
  static constexpr int depth = 256;

  explicit Completions(const Device& device);
  ~Completions();

  const Device& device() const { return device_; }
  ibv_cq* queue() const { return queue_.get(); }

  /// The id for an operation that `poster` is about to post. Follow it with wait().
  uint64_t expect(const void* poster);
  /// Returns why the operation failed, or nothing if it succeeded.
  std::optional<std::string> wait(uint64_t id, Clock::duration patience);
  /// Fails the operations of a queue pair that is gone.
  void abandon(const void* poster);

 private:
  struct Pending {
    const void* poster = nullptr;
    bool done = false;
    std::optional<std::string> error;
    std::condition_variable ended;
  };
  void run();
  void drain();

  const Device& device_;
  Owner<ibv_comp_channel> channel_;
  Owner<ibv_cq> queue_;
  int stop_event_ = -1;
  std::mutex mutex_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Pending> pending_;
  std::thread thread_;
};

}  // namespace b::verbs
