// The open queues, and their threads.
#pragma once

#include <functional>
#include <map>

#include "base/workers.hpp"
#include "rdma/initiator.hpp"

namespace objwire::server {

/// Safe to use from many threads.
class Queues {
  using Name = std::pair<std::string, std::uint64_t>;
  struct State {
    std::condition_variable changed;
    bool closed = false;
    bool left = false;
    std::weak_ptr<rdma::Initiator> initiator;
  };

 public:
  /// A queue's share of the limits, from its admission until the card has finished with it.
  class Place {
   public:
    Place(Queues& all, Name name, std::shared_ptr<State> state)
        : all_(all), name_(std::move(name)), state_(std::move(state)) {}
    Place(const Place&) = delete;
    ~Place() { leave(); }

    /// Names the queue pair to close if the queue does not stop when it is told to.
    void attach(const std::shared_ptr<rdma::Initiator>& initiator);
    /// Sleeps that long, unless the client has closed the queue or does so. Returns whether it has.
    bool await_close(std::chrono::nanoseconds duration);
    void leave();

   private:
    Queues& all_;
    const Name name_;
    const std::shared_ptr<State> state_;
  };

  /// Queues get half of the transfers, so that they cannot starve requests.
  explicit Queues(std::size_t transfers) : limit_(std::max<std::size_t>(1, transfers / 2)) {}

  /// Fails with the typed error `over_limit` or `busy`.
  Result<std::unique_ptr<Place>> reserve(const std::string& session, std::uint64_t sequence);
  /// Runs `serve` on a thread of its own. Fails with the typed error `busy`.
  Result<void> start(std::unique_ptr<Place> place, std::function<void(Place&)> serve);
  /// When it returns, within 5 seconds, nothing more is posted for that queue (QUE-10).
  void close(const std::string& session, std::uint64_t sequence);
  /// Waits for every thread. They end when the server drains.
  void join() { workers_.finish(); }

 private:
  const std::size_t limit_;
  std::mutex mutex_;
  std::map<Name, std::shared_ptr<State>> open_;
  Workers workers_;
};

}  // namespace objwire::server
