#pragma once

#include <atomic>
#include <exception>
#include <set>
#include <string>
#include <thread>

#include "control/fabric.hpp"
#include "vector/faults.hpp"

namespace objwire::run {

/// One run of a get, put or other request, which later steps can name by its label.
struct PendingRequest {
  enum class Kind { get, put, other_s3, control, read_batch, open_queue, read_queue, close_queue };

  Kind kind = Kind::get;
  std::string label;
  vector::Faults faults;
  unsigned copy = 0;
  std::string key;

  std::atomic<bool> done = false;
  std::atomic<bool> stalled = false;   // The proxy holds one of its requests.
  std::atomic<bool> released = false;  // From now on the proxy holds none.
  std::atomic<nic::TrapId> trap = 0;
  std::atomic<bool> faulted = false;  // One of its step's HTTP faults has struck.

  std::set<std::string> outcomes;  // The names for how it ended. Read once it is done.
  std::exception_ptr error;
  std::jthread thread;

  bool is_s3() const { return kind == Kind::get || kind == Kind::put || kind == Kind::other_s3; }
  /// Whether it stops halfway, until a later step lets it go on.
  bool pauses() const;
  /// Whether it is the emulated NIC that stops it.
  bool is_held() const;
};

}  // namespace objwire::run
