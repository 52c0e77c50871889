// The ranges or parts of one call, several at a time. Their results come back in order, on the call's own thread.
#pragma once

#include <deque>
#include <future>

#include "client/carry.hpp"

namespace objwire::client {

/// Once it is destroyed, none of its work is running.
class Pipeline {
 public:
  using Work = std::function<Result<Carried>(Job&)>;

  Pipeline(Job& job, std::size_t width) : job_(job), width_(width) {}
  Pipeline(const Pipeline&) = delete;
  ~Pipeline();

  bool empty() const { return running_.empty(); }
  bool full() const { return running_.size() >= width_; }
  /// Below the width. No piece that is running has the lane that the next one will get.
  std::size_t next_lane() const { return started_ % width_; }

  void start(Work work);
  /// Waits for the oldest piece, and adds what it did to the call's report.
  Result<Carried> next();

 private:
  struct Running {
    Work work;
    std::unique_ptr<Job> job;  ///< Null if the work is to run on the call's own thread.
    std::future<Result<Carried>> result;
  };

  Job& job_;
  const std::size_t width_;
  std::size_t started_ = 0;
  std::optional<Signal> stop_;
  std::deque<Running> running_;
};

}  // namespace objwire::client
