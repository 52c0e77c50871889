// The file that every process on a fabric maps. Any change here, or to a Frame, needs a new `layout_version`.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "link/address.hpp"

namespace objwire::nic {

constexpr std::uint64_t layout_version = 0x6f776e6963000003;
constexpr std::size_t log_capacity = std::size_t{1} << 17;
constexpr std::size_t trap_capacity = 1024;
constexpr std::size_t outage_capacity = 256;
constexpr std::size_t freed_key_capacity = 1024;

/// A few words that can cross between processes.
class Text {
 public:
  Text() = default;
  Text(const char* text) { std::string_view(text).copy(bytes_.data(), bytes_.size()); }
  std::string str() const { return {bytes_.begin(), std::find(bytes_.begin(), bytes_.end(), '\0')}; }

 private:
  std::array<char, 56> bytes_{};
};

/// What every event of an operation carries. A registration uses `address`, `length` and `rkey`.
struct Subject {
  std::uint64_t operation = 0;
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  Gid target_gid{};
  std::uint32_t source_qpn = 0;
  std::uint32_t target_qpn = 0;
  std::uint32_t rkey = 0;
  std::uint16_t target_lid = 0;
  Opcode opcode = Opcode::write;
};

struct Outcome {
  std::uint32_t status = 0;  // ibv_wc_status.
  Text why;
  TrapId trap = 0;
  std::uint64_t moved = 0;
  /// For retries that ran out: the most that the initiator waits for its own time-out. Without it, the fabric's
  /// settings decide. With 0 it fails at once, even if it has no time-out.
  std::optional<std::chrono::microseconds> longest_wait;
};

struct Record {
  std::uint64_t sequence = 0;
  EventKind kind = EventKind::attached;
  std::uint32_t node = 0;
  std::uint32_t label = 0;
  std::uint32_t access = 0;
  Subject subject;
  Outcome outcome;
  std::optional<std::uint64_t> digest;
  FileId file{};
};

/// Trap N lives in slot N modulo the capacity. A released trap keeps its `id` and `time_outs` until the slot is reused.
struct TrapSlot {
  TrapId id = 0;
  std::uint32_t owner = 0;  // 0 once released.
  std::uint32_t caught = 0;
  std::uint32_t time_outs = 0;
  std::uint64_t bytes_passed = 0;
  Trap trap;
};

struct Outage {
  std::uint32_t owner = 0;  // 0 for a free slot.
  std::uint32_t device = 0;
  std::optional<std::uint32_t> label;
  bool silent = false;
};

/// A group of registrations that reuse each other's freed keys.
struct KeyPool {
  std::uint64_t peer = 0;  // A label, or one process that has none.
  std::uint8_t device = 0;
  std::uint8_t size_class = 0;
  bool on_gpu = false;
  bool operator==(const KeyPool&) const = default;
};

struct FreedKey {
  KeyPool pool;
  std::uint32_t key = 0;  // 0 once it has been taken.
};

/// Starts as zeros. A process can die at any instruction, so each change takes effect with its last store.
struct Layout {
  std::uint64_t version;
  std::atomic<std::uint32_t> last_node;
  std::atomic<std::uint32_t> last_owner;
  std::atomic<std::uint32_t> last_key;
  std::atomic<std::uint64_t> last_operation;

  std::array<std::atomic<std::uint32_t>, 16> digest_owners;  // 0 for a free slot.

  pthread_mutex_t mutex;  // Robust. Guards all that follows.
  Topology topology;
  std::uint32_t last_qpn;
  std::uint64_t last_sequence;
  std::uint64_t logged;
  std::uint32_t log_signal;  // A futex, which changes when a record is added while `log_watched`.
  bool log_watched;
  Fabric::Counters counters;
  TrapId last_trap;
  std::uint32_t armed;  // Never below the number of armed traps.
  std::array<TrapSlot, trap_capacity> traps;
  std::array<Outage, outage_capacity> outages;
  std::uint64_t keys_freed;  // Freed key N lives in slot N modulo the capacity.
  std::array<FreedKey, freed_key_capacity> freed_keys;
  std::array<Record, log_capacity> log;
};

/// Keeps the compiler from moving a store across the one that publishes it.
inline void publish() { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace objwire::nic
