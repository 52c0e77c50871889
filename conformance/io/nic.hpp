// Follows the emulated NIC's log, and converts its events into the records of a trace.
#pragma once

#include <map>
#include <set>
#include <thread>

#include "control/fabric.hpp"
#include "io/wait.hpp"
#include "trace/trace.hpp"

namespace objwire::io {

/// Adds what one of its events says to an operation's record.
void note_event(trace::Access& access, const nic::Event& event);

/// Thread-safe. Each query first reads all that has been logged so far.
class Nic {
 public:
  explicit Nic(const std::filesystem::path& folder);

  nic::Fabric& fabric() { return fabric_; }

  /// The operations on these queue pairs that were posted after `since`. Throws if the log has overflowed since.
  std::vector<trace::Access> accesses(const std::set<std::uint32_t>& targets, trace::Stamp since);
  /// The registrations that were in force at any time after `since`, and have one of these keys or were made by a
  /// process with this label. `callers_memory` is the file that holds that process's buffers.
  std::vector<trace::Registration> registrations(const std::set<std::uint32_t>& rkeys,
                                                 std::optional<std::uint32_t> label, const nic::FileId& callers_memory,
                                                 trace::Stamp since);
  /// Whether a trap has caught an operation.
  bool has_caught(nic::TrapId trap);
  /// Whether a trap holds an operation that has not yet reached the memory or been refused.
  bool is_holding(nic::TrapId trap);
  /// Whether a process with this label has used the NIC.
  bool has_attached(std::uint32_t label);
  /// The calls that programs made and the NIC lacks.
  std::set<std::string> unsupported_calls();

 private:
  void catch_up();
  void take(const nic::Event& event);

  nic::Fabric fabric_;
  std::mutex mutex_;
  std::uint64_t cursor_;
  trace::Stamp last_loss_ = 0;
  std::map<std::uint32_t, std::map<std::uint64_t, trace::Access>> by_target_;
  struct Registered {
    std::uint32_t label = 0;
    nic::FileId file{};
    trace::Registration registration;
  };
  std::multimap<std::uint32_t, Registered> by_rkey_;  // Oldest first, if a key is used again.
  std::map<nic::TrapId, std::set<std::uint64_t>> held_;
  std::set<std::uint32_t> labels_;
  std::set<std::string> unsupported_;
  std::jthread reader_;
};

}  // namespace objwire::io
