// The target's half of the transport. Only this process touches its own memory.
#pragma once

#include <map>

#include "device/admission.hpp"
#include "link/faults.hpp"

namespace objwire::nic {

class Responder {
 public:
  explicit Responder(Node& node) : node_(node) {}

  void handle(const std::shared_ptr<Channel>& channel, const Frame& frame, const Extent& payload);
  void resume(const Channel& channel, FlowId flow);
  void lose(const Channel& channel);
  /// Fails the operations that are part of the way through a region, which has lost its key.
  void interrupt(std::uint32_t rkey);
  /// Ends every lease, because a queue pair or a link has stopped. What has not yet taken effect then meets the usual
  /// checks.
  void recall_leases();
  /// Looks again at what waits for a queue pair or a receive.
  void retry() { advance_all(false); }
  /// Looks again at everything, traps and deadlines too.
  void review() { advance_all(true); }
  void clear() {
    flows_.clear();
    scratch_ = {};
  }

 private:
  enum class Stage : std::uint8_t { queued, trapped, admitting, moving };

  struct Arrival {
    Request request;
    Stage stage = Stage::queued;
    std::optional<Catch> caught;
    std::optional<Clock::time_point> deadline;  // First the end of a delay, and then the end of the retries.
    bool announced = false;
    bool awaits_receive = false;
    FlowId target = 0;  // The target as it was when the operation started.
    std::optional<Receive> receive;
    std::uint64_t spool_offset = 0;
    std::uint64_t received = 0;
    std::uint64_t moved = 0;
    std::optional<std::uint64_t> digest;
    std::optional<Lease> lease;
    bool landed = false;  // The bytes were placed under a lease that has ended.

    std::uint64_t allowance() const { return caught ? caught->allowance : request.subject.length; }
    bool is_whole() const { return request.subject.opcode == Opcode::read || received == request.subject.length; }
  };

  /// Exists while it has operations, and from a failure until the initiator hangs up.
  struct Flow {
    FlowId id = 0;
    std::shared_ptr<Channel> channel;
    std::deque<Arrival> queue;
    Fd spool;  // Payloads that have arrived and may not take effect yet.
    std::uint64_t spool_end = 0;
    bool failed = false;
    bool timed_out = false;  // The initiator has been told of the failure, and gets no more frames.
    bool hung_up = false;
  };
  using Flows = std::map<std::pair<const Channel*, FlowId>, Flow>;

  void advance_all(bool traps_too);
  void advance(Flows::iterator at);
  void take_data(Flow& flow, const Extent& payload);
  void offer_lease(Channel& channel, const Frame& request);
  void recall(Flow& flow, Arrival& arrival);
  // These return false, or nothing, while the first operation of the flow must wait.
  bool pass_trap(Flow& flow, Arrival& arrival);
  std::optional<Outcome> begin(Flow& flow, Arrival& arrival);
  std::optional<Outcome> move_bytes(Flow& flow, Arrival& arrival);
  /// Moves the operation's next bytes between `extent` and its memory. Returns only a failure.
  std::optional<Outcome> copy(Arrival& arrival, const Extent& extent);
  Pieces receive_memory(const QueuePair& qp, const Arrival& arrival, std::uint64_t offset, std::uint64_t length) const;
  bool store(const Pieces& memory, void* bytes, std::size_t length);
  bool apply_atomic(const Request& request, const Pieces& memory, const Extent& old_value);
  bool place_route_header(const QueuePair& qp, const Arrival& arrival);
  void answer(Flow& flow, const Arrival& arrival, const Outcome& outcome);
  void finish(Flow& flow, Outcome outcome);
  QueuePair* target_of(const Arrival& arrival) const;

  Node& node_;
  Flows flows_;
  Fd scratch_;  // Bytes reach a program's memory only from a file.
};

}  // namespace objwire::nic
