// A lease lets an initiator copy one WRITE straight into its target's device memory. Its state is in shared memory, so
// that the owner can end it without a word from the initiator.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "link/system.hpp"

namespace objwire::nic {

struct LeaseTerms {
  std::array<char, 16> gpu{};     // Its place on the bus.
  std::array<char, 64> handle{};  // The allocation's CUDA IPC handle.
  std::uint64_t allocation = 0;   // The owner's id for it.
  std::uint64_t offset = 0;       // Where the WRITE's first byte goes.
};

/// The leases of one channel.
struct LeaseTable {
  struct Slot {
    std::atomic<std::uint64_t> state;  // 0 if free; or else an operation and a phase.
    LeaseTerms terms;
  };
  std::array<Slot, 128> slots;
};

/// One side's view of a lease.
class Lease {
 public:
  Lease(std::shared_ptr<LeaseTable> table, std::uint8_t slot, std::uint64_t operation)
      : table_(std::move(table)),
        slot_(static_cast<std::uint8_t>(slot % table_->slots.size())),
        operation_(operation) {}
  std::uint8_t slot() const { return slot_; }
  std::uint64_t operation() const { return operation_; }

  // The owner of the memory calls these.
  /// Nothing if every slot is taken.
  static std::optional<Lease> grant(const std::shared_ptr<LeaseTable>& table, std::uint64_t operation,
                                    const LeaseTerms& terms);
  /// Returns once no more bytes can be written, and says whether the WRITE took effect. `socket` leads to the
  /// initiator.
  bool recall(int socket) const;

  // For the initiator, in this order. It may copy only if take() succeeds, and must then call finished().
  /// Nothing if the lease has been recalled.
  std::optional<LeaseTerms> terms() const;
  bool take() const { return step(granted, starting); }
  void started() const { step(starting, copying); }
  void finished(bool landed) const { step(copying, landed ? done : failed); }

 private:
  enum Phase : std::uint8_t { granted = 1, starting, copying, done, failed };
  std::atomic<std::uint64_t>& state() const { return table_->slots[slot_].state; }
  std::uint64_t in(Phase phase) const { return operation_ << 3U | phase; }
  bool step(Phase from, Phase to) const {
    std::uint64_t expected = in(from);
    return state().compare_exchange_strong(expected, in(to));
  }

  std::shared_ptr<LeaseTable> table_;
  std::uint8_t slot_;
  std::uint64_t operation_;
};

}  // namespace objwire::nic
