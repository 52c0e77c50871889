// A server's queue pair, which posts WRITEs and READs.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/busy_wait.hpp"
#include "rdma/device.hpp"

namespace objwire::rdma {

struct Operation {
  Direction direction;
  Bytes local;  ///< A PUT's operation writes it.
  std::uint32_t local_key;
  std::uint64_t remote_address;
  std::uint32_t rkey;
};

/// Many threads may post and wait. Waiting sleeps on the completion channel, and needs no thread of its own.
/// The first failure closes it for good.
class Initiator {
 public:
  /// Operations count from 1, and complete in order.
  using Ticket = std::uint64_t;

  /// Needs aim() before each transfer.
  static Result<std::unique_ptr<Initiator>> open_dc(DevicePtr device);
  /// Needs connect() before use.
  static Result<std::unique_ptr<Initiator>> open_rc(DevicePtr device);

  const DevicePtr& device() const { return device_; }
  std::uint32_t number() const { return number_; }
  /// For a DC initiator that has one user and nothing in flight.
  void aim(std::shared_ptr<ibv_ah> handle, std::uint32_t dctn);
  /// Whether a DC initiator still fits its port, whose address or MTU can change.
  bool suits(const Port& port) const { return port_->same_link_settings(port); }
  /// `peer` has the agreed PSN, MTU and read depth. On RoCE it fails, after a second, if nobody has that address.
  Result<void> connect(const Source& from, const RcEndpoint& peer);

  Result<Ticket> post(const Operation& operation, Duration patience);
  /// When it returns, the card has finished with the operation's local memory. If the queue pair completes nothing
  /// for `patience`, it is closed.
  Result<void> wait(Ticket ticket, Duration patience);
  /// Fails whatever has not completed.
  void close(const char* reason);
  bool closed() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  static Result<std::unique_ptr<Initiator>> create(DevicePtr device, std::uint32_t depth);
  int post_dc(const Operation& operation);
  int post_rc(const Operation& operation);
  Result<void> wait(Lock& lock, Ticket ticket, Duration patience);
  bool collect();
  void sleep_on_channel(Lock& lock, Clock::time_point until);
  void close_locked(std::string reason);

  DevicePtr device_;
  PortPtr port_;
  Handle<ibv_comp_channel> channel_;
  Handle<ibv_cq> completions_;
  std::shared_ptr<ibv_ah> handle_;  ///< Null over RC.
  Handle<ibv_qp> pair_;             ///< Null once closed.
  std::uint32_t number_ = 0;
  std::uint32_t depth_ = 0;
  std::uint32_t dctn_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool sleeper_ = false;  ///< Whether a thread is watching the channel for all.
  BusyWait busy_wait_;
  Ticket succeeded_ = 0;
  std::deque<Operation> in_flight_;
  Clock::time_point progress_;
  std::string failure_;
};

}  // namespace objwire::rdma
