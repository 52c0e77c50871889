// The small reads of a batch or a queue, and the record of a ring.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/content.hpp"
#include "trace/segment.hpp"

namespace objwire::trace {

/// A place in the one order of events, which the emulated NIC shares.
using Stamp = std::uint64_t;
inline constexpr Stamp never = UINT64_MAX;

struct Read {
  std::uint64_t offset = 0;
  std::uint64_t at = 0;
  std::uint32_t length = 0;
  std::uint32_t object = 0;
};

struct ObjectName {
  std::string bucket;
  std::string key;
  std::string version_id;
  std::string if_match;
};

/// The entry that the runner wrote for one ticket, and its result.
struct RingEntry {
  Read read;
  std::int64_t ticket_off_by = 0;
  Stamp written = 0;
  Stamp published = never;  // Just before the store of the tail.
  std::int64_t published_ms = 0;
  std::uint64_t completion = 0;  // The last value seen in its slot.
  Stamp seen = never;            // When the slot was seen to hold this ticket's result.
  Content found;                 // Its destination then. The runner puts the poison back at once.
  bool overdue = false;          // It had no result when its time was up.
};

/// A queue's ring. Times count from just before OpenQueue was sent.
struct Ring {
  struct Rest {
    Stamp from = 0;
    Stamp to = 0;
    std::int64_t ms = 0;
  };

  Segment place;
  std::uint32_t slots = 0;

  bool own = false;                // The runner wrote it, so that the rest is known.
  std::vector<RingEntry> entries;  // The index is the read's ticket.
  std::int64_t answered_ms = 0;
  Stamp bad_tail = never;
  std::uint64_t end = 0;
  std::int64_t end_ms = 0;
  bool end_awaited = false;           // The end code was due, and the runner waited the full time for it.
  std::optional<Rest> rest;           // A period that began when the tail had been still for 250 ms.
  std::optional<std::string> damage;  // A change to a byte that is neither the end code nor an awaited result.
};

}  // namespace objwire::trace
