// A server's queue pairs: a DC initiator, or its end of an RC connection.
#pragma once

#include "verbs/completions.hpp"

struct ibv_qp;
struct ibv_ah;

namespace b::verbs {

/// An operation failed or was abandoned, so its packets may yet land.
struct TransferError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The way to one client's DC target.
struct DcDestination {
  std::shared_ptr<ibv_ah> handle;
  uint32_t number;
};

/// Lets one thread stop another's operations, and leaves their queue pair open. Thread-safe.
class Gate {
 public:
  /// No operation that has this gate is posted after this returns.
  void shut() {
    const std::lock_guard lock(mutex_);
    shut_ = true;
  }

 private:
  friend class Initiator;
  std::mutex mutex_;
  bool shut_ = false;
};

/// One RDMA WRITE, for a GET, or one RDMA READ, for a PUT.
struct Operation {
  Direction direction;
  char* local;
  uint32_t local_key;
  Segment remote;
  const DcDestination* destination;  ///< Null over RC.
  Gate* gate;                        ///< May be null.
};

/// Thread-safe. Its first failure closes it for good.
class Initiator {
 public:
  /// The most threads that may be in run() at once.
  static constexpr uint32_t depth = 128;

  /// Whether the device can make a DC initiator.
  static bool supports_dc(Completions& completions);
  /// Over DC, from a usable `port`. Only one thread at a time may run an operation on it.
  Initiator(Completions& completions, const Port& port);
  /// Over RC, connected to `client`. Throws Unreachable if its address cannot be resolved.
  Initiator(Completions& completions, const Route& route, const QueuePairAddress& client, const RcParameters& agreed);

  /// Posts the operation, and sleeps until it has succeeded. Returns false, with nothing posted, if the queue pair is
  /// closed or the gate is shut. Throws TransferError on failure. However it ends, the card is done with the local
  /// memory.
  bool run(const Operation& operation);
  void close();
  bool is_open();
  uint32_t number() const { return number_; }

 private:
  int post(const Operation& operation, uint64_t id);

  Completions& completions_;
  std::mutex mutex_;
  Owner<ibv_qp> qp_{nullptr, nullptr};
  uint32_t number_ = 0;
};

}  // namespace b::verbs
