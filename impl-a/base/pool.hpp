// A bounded set of costly things that threads borrow.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/deadline.hpp"

namespace objwire {

/// Items are made on demand, up to a limit. The pool outlives its leases.
template <typename T>
class Pool {
 public:
  using Lease = std::unique_ptr<T, std::function<void(T*)>>;
  using Factory = std::function<Result<std::unique_ptr<T>>()>;

  /// An item for which `reusable` is false is destroyed when it comes back.
  Pool(std::size_t limit, Factory make, std::function<bool(const T&)> reusable = nullptr)
      : limit_(limit), free_(limit), make_(std::move(make)), reusable_(std::move(reusable)) {}

  std::size_t limit() const { return limit_; }

  /// Fails as `busy` if every item stays out for that long.
  Result<Lease> borrow(Duration wait) {
    std::unique_lock lock(mutex_);
    if (!returned_.wait_for(lock, wait, [&] { return free_ > 0; })) return fail(ErrorKind::busy, "all are in use");
    --free_;
    std::unique_ptr<T> item;
    if (!idle_.empty()) {
      item = std::move(idle_.back());
      idle_.pop_back();
    }
    lock.unlock();
    if (!item) {
      auto made = make_();
      if (!made) {
        give_back(nullptr);
        return made.error();
      }
      item = std::move(*made);
    }
    return Lease(item.release(), [this](T* used) { give_back(std::unique_ptr<T>(used)); });
  }

 private:
  void give_back(std::unique_ptr<T> item) {
    if (item && reusable_ && !reusable_(*item)) item.reset();
    const std::lock_guard lock(mutex_);
    if (item) idle_.push_back(std::move(item));
    ++free_;
    returned_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable returned_;
  const std::size_t limit_;
  std::size_t free_;
  std::vector<std::unique_ptr<T>> idle_;
  Factory make_;
  std::function<bool(const T&)> reusable_;
};

}  // namespace objwire
