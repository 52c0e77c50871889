#include "base/workers.hpp"

#include <utility>

namespace objwire {
namespace {

constexpr std::chrono::seconds kMaxIdle{2};

}  // namespace

void Workers::run(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (free_ <= tasks_.size()) {
    Threads made(1);
    made.front() = std::jthread(&Workers::work, this, made.begin());
    running_.splice(running_.end(), made);
    ++free_;
  }
  tasks_.push_back(std::move(task));
  lock.unlock();
  queued_.notify_one();
}

void Workers::work(Threads::iterator self) {
  std::unique_lock lock(mutex_);
  while (queued_.wait_for(lock, kMaxIdle, [this] { return finishing_ || !tasks_.empty(); }) && !tasks_.empty()) {
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    --free_;
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    ++free_;
  }
  --free_;
  // Each thread joins those that ended before it, after letting go of the lock.
  const Threads earlier = std::exchange(finished_, {});
  finished_.splice(finished_.end(), running_, self);
  ended_.notify_all();
  lock.unlock();
}

bool Workers::finish_within(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  finishing_ = true;
  queued_.notify_all();
  return ended_.wait_for(lock, time, [this] { return running_.empty(); });
}

void Workers::finish() {
  std::unique_lock lock(mutex_);
  finishing_ = true;
  queued_.notify_all();
  ended_.wait(lock, [this] { return running_.empty(); });
  finished_.clear();
}

}  // namespace objwire
