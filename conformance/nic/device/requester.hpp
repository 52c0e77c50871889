// The initiator's half of the transport.
#pragma once

#include <set>

#include "device/queue_pair.hpp"

namespace objwire::nic {

class Requester {
 public:
  explicit Requester(Node& node) : node_(node) {}

  /// Queues all of `work` or, if it throws, none of it.
  void post(QueuePair& qp, std::span<Work> work);
  /// Ends all outstanding work, with flush completions or without.
  void abandon(QueuePair& qp, bool flush);

  void handle(const Frame& frame, const Extent& payload);
  void resume(FlowId flow);
  /// The WRITE that was waiting has taken effect under its lease, or else is to cross the ring.
  void end_lease(FlowId flow, std::uint64_t operation, bool landed);
  void lose(const Channel& channel);
  /// Fails the work whose retries have run out.
  void review();

 private:
  QueuePair* find(FlowId flow) const;
  void take_lease(QueuePair& qp, const Frame& frame);
  void address(QueuePair& qp, Work& work) const;
  /// Sends as much of the queue as order and the ring allow.
  void transmit(QueuePair& qp);
  std::optional<Outcome> start(QueuePair& qp, Work& work);
  bool send_payload(QueuePair& qp, Work& work);
  void retire(QueuePair& qp, const Outcome& outcome, bool visible);
  /// Ends the first of the queue pair's sends, or lets it wait out its retries.
  void fail(QueuePair& qp, const Outcome& outcome);
  void fail_now(QueuePair& qp, const Outcome& outcome);

  Node& node_;
  std::set<std::uint32_t> stalled_;  // The queue pairs that may have a stall.
};

}  // namespace objwire::nic
