// Reads, their statuses and the layout of a ring: spec/batch.md and spec/queue.md.
#pragma once

#include <optional>
#include <span>

#include "bindings/ow1/control.hpp"
#include "trace/reads.hpp"
#include "wire/s3.hpp"

namespace objwire::wire {

using control::ReadStatus;

inline constexpr std::size_t most_objects = 256;
inline constexpr std::size_t most_reads = 2048;
inline constexpr std::uint32_t longest_read = 1 << 20;
inline constexpr std::uint32_t most_slots = 65536;

/// The size of each object of a request; nothing for one that is not readable.
using Sizes = std::vector<std::optional<std::uint64_t>>;
using Objects = std::vector<std::unique_ptr<control::ObjectT>>;
using States = std::vector<std::unique_ptr<control::ObjectStateT>>;

/// Whether an object's status is transient, so that a retry may get a different one.
inline bool is_passing_status(unsigned status) { return status == 429 || (status >= 500 && status != 501); }
Sizes sizes_of(const States& states);
/// Whether the read has a destination: a valid length, within the window.
bool has_destination(const trace::Read& read, std::uint64_t window_size);
inline Span destination(const trace::Read& read) { return {read.at, read.length}; }
inline bool overlap(const Span& a, const Span& b) { return a.offset < b.end() && b.offset < a.end(); }
/// The same bytes in order, with adjacent spans joined.
std::vector<Span> joined(std::vector<Span> spans);
/// `ok` for a serviceable read. Otherwise, the first status in the specification's table that applies.
ReadStatus due_status(const trace::Read& read, const Sizes& sizes, std::uint64_t window_size);

trace::Read from_message(const control::Read& read);
control::Read to_message(const trace::Read& read);
Objects to_message(const std::vector<trace::ObjectName>& objects);
/// The GetObject whose answer is an object's state.
trace::Request get_request(const control::ObjectT& object);

/// What ReadBatch and OpenQueue have in common. It points into the message.
struct Reading {
  const std::string& session;
  const std::string& token;
  const Objects& objects;
};
std::optional<Reading> reading_in(const control::BodyUnion& request);
/// The states of a BatchDone that fits its ReadBatch, or of a QueueOpened that fits its OpenQueue; otherwise null.
const States* fitting_states(const control::BodyUnion& request, const control::BodyUnion& answer);

/// Offsets in a ring.
struct RingLayout {
  static constexpr std::uint64_t tail = 0;
  static constexpr std::uint64_t end = 64;
  static constexpr std::uint64_t head_size = 128;
  static constexpr std::uint64_t entry_size = 32;
  static constexpr std::uint64_t word = 8;

  std::uint64_t slots = 0;

  std::uint64_t entry(std::uint64_t ticket) const { return head_size + entry_size * (ticket % slots); }
  std::uint64_t completion(std::uint64_t ticket) const {
    return head_size + entry_size * slots + word * (ticket % slots);
  }
  std::uint64_t size() const { return head_size + (entry_size + word) * slots; }
};

/// The values of the end code.
inline constexpr std::uint64_t end_expired = 1;
inline constexpr std::uint64_t end_bad_tail = 2;
inline constexpr std::uint64_t end_stopped = 3;

/// An entry, as it is laid out in a ring.
struct Entry {
  trace::Read read;
  std::uint64_t ticket = 0;
};

inline std::uint64_t completion_of(std::uint64_t ticket, ReadStatus status) {
  return 256 * ticket + static_cast<std::uint8_t>(status);
}
/// Nothing if the value means "not yet". The status may be one that the schema does not have.
std::optional<ReadStatus> status_in(std::uint64_t completion, std::uint64_t ticket);
/// Its name, or its number.
std::string describe(ReadStatus status);

}  // namespace objwire::wire
