// A case's trace while several threads write it.
#pragma once

#include <mutex>

#include "lab/lab.hpp"
#include "trace/trace.hpp"

namespace objwire::run {

class Recorder {
 public:
  explicit Recorder(Lab& lab) : lab_(lab), start_(lab.stamp()) {}

  /// Calls `use` with the trace, under the lock.
  template <class Use>
  auto with(Use use) {
    const std::lock_guard lock(mutex_);
    return use(trace_);
  }

  void remark(std::string text) {
    with([&](trace::Trace& trace) { trace.remarks.push_back({lab_.stamp(), std::move(text)}); });
  }

  /// The NIC's log of the operations on this case's windows.
  std::vector<trace::Access> accesses() {
    std::set<std::uint32_t> targets;
    with([&](const trace::Trace& trace) {
      for (const trace::Exchange& exchange : trace.served) {
        if (exchange.window) targets.insert(exchange.window->target);
      }
    });
    return lab_.nic ? lab_.nic->accesses(targets, start_) : std::vector<trace::Access>();
  }

 private:
  Lab& lab_;
  trace::Stamp start_;
  std::mutex mutex_;
  trace::Trace trace_;
};

}  // namespace objwire::run
