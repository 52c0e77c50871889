// Lets a test wait for what another thread does, so that it need not guess how long that takes.
#pragma once

#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/failure.hpp"
#include "base/message.hpp"

namespace b {

/// Whether the condition comes to hold within 30 seconds. `pause` lies between two tries.
inline bool eventually(const std::function<bool()>& condition, Clock::duration pause = std::chrono::milliseconds(2)) {
  const auto end = Clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (Clock::now() >= end) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

/// Passes requests on to a handler, and tells how far that has come with them. Thread-safe.
class WatchedHandler : public Handler {
 public:
  explicit WatchedHandler(Handler& inner) : inner_(inner) {}

  std::unique_ptr<Exchange> begin(Request request) override {
    return std::make_unique<WatchedExchange>(*this, inner_.begin(std::move(request)));
  }
  /// The number of requests that have begun, and are neither answered nor abandoned.
  size_t running() const { return running_; }
  /// The bodies of the requests that have been answered.
  std::vector<std::string> bodies() {
    const std::lock_guard lock(mutex_);
    return bodies_;
  }

 private:
  class WatchedExchange : public Exchange {
   public:
    WatchedExchange(WatchedHandler& owner, std::unique_ptr<Exchange> inner) : owner_(owner), inner_(std::move(inner)) {
      ++owner_.running_;
    }
    ~WatchedExchange() override {
      inner_.reset();
      --owner_.running_;
    }
    bool write(std::string_view bytes) override {
      body_ += bytes;
      return inner_->write(bytes);
    }
    void set_trailer(const Headers& trailer) override { inner_->set_trailer(trailer); }
    Response finish() override {
      Response response = inner_->finish();
      const std::lock_guard lock(owner_.mutex_);
      owner_.bodies_.push_back(std::move(body_));
      return response;
    }

   private:
    WatchedHandler& owner_;
    std::unique_ptr<Exchange> inner_;
    std::string body_;
  };

  Handler& inner_;
  std::atomic<size_t> running_ = 0;
  std::mutex mutex_;
  std::vector<std::string> bodies_;
};

}  // namespace b
