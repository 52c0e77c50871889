// A ring as its client touches it, with the memory order of spec/queue.md. It keeps no count, and checks nothing.
#pragma once

#include <atomic>
#include <cstring>

#include "bindings/ow1/reads.hpp"
#include "io/mapping.hpp"

namespace objwire::io {

class Ring {
 public:
  /// Zeros on either side, which may be registered with it so that an overrun takes effect and can be seen.
  static constexpr std::uint64_t margin = 64;

  explicit Ring(std::uint32_t slots) : layout{slots}, memory_(layout.size() + 2 * margin) {}

  const wire::RingLayout layout;

  char* data() const { return memory_.data() + margin; }
  /// Clears the result of the ticket's slot, and writes the entry there.
  void write(std::uint64_t ticket, const wire::Entry& entry) const {
    word(layout.completion(ticket)).store(0, std::memory_order_relaxed);
    std::memcpy(data() + layout.entry(ticket), &entry, sizeof entry);
  }
  void store_tail(std::uint64_t tail) const { word(layout.tail).store(tail, std::memory_order_release); }
  std::uint64_t completion(std::uint64_t ticket) const {
    return word(layout.completion(ticket)).load(std::memory_order_acquire);
  }
  std::uint64_t end() const { return word(layout.end).load(std::memory_order_acquire); }

 private:
  std::atomic_ref<std::uint64_t> word(std::uint64_t offset) const {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(data() + offset));
  }

  Mapping memory_;
};

}  // namespace objwire::io
