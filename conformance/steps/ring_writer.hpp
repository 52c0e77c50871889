// The runner as the writer of a ring, honest or hostile. It records what it sees, and judges nothing. Thread-safe.
#pragma once

#include <mutex>
#include <set>

#include "callers/buffer.hpp"
#include "io/ring.hpp"
#include "lab/lab.hpp"
#include "steps/reads.hpp"

namespace objwire::run {

/// The entries that one step writes to a ring, and how it publishes them.
struct RingPlan {
  enum class After { nothing, pause, rest, expiry };

  std::vector<ReadSpec> reads;
  After after = After::nothing;
  bool publish = true;
  std::int64_t tail_off_by = 0;
  bool brief = false;  // No result is due, so the runner watches only for a quiet period.
};

class RingWriter {
 public:
  /// `before` is what the window holds. The ring's clock starts now, so OpenQueue goes out afterwards.
  RingWriter(Lab& lab, const std::shared_ptr<io::Device>& device, std::uint32_t slots, const Buffer& window,
             trace::Content before);

  const trace::Segment& place() const { return record_.place; }

  /// The entries of one step, and how far they have got.
  struct Job {
    const RingPlan& spec;
    std::vector<trace::Read> reads;
    std::size_t next = 0;
    std::vector<std::uint64_t> tickets;  // Those that its tails have published.
  };
  /// Writes and publishes as many entries as have room.
  void start(Job& job);
  /// Goes on until all have results, or none is to be expected. Returns the name for how that ended.
  std::string finish(Job& job);
  /// Lets the time pass that a step asks for.
  void await(RingPlan::After what);

  void note_answer(std::uint32_t lifetime_ms);
  /// A fault is about to strike, or the queue to be closed, so no result is overdue from now on.
  void excuse();
  void note_closed();
  void revoke();

  /// Takes the last look.
  trace::Ring conclude();

 private:
  std::int64_t now_ms() const;
  bool has_room(const trace::Read& read) const;
  void write(const trace::Read& read, std::int64_t ticket_off_by, trace::Stamp now);
  void publish(Job& job);
  void collect();
  void await_end(int milliseconds);
  std::optional<std::string> damage() const;

  Lab& lab_;
  io::Ring ring_;
  std::optional<io::Region> region_;
  const Buffer& window_;
  const trace::Content before_;
  const io::Deadline born_ = io::Clock::now();

  std::mutex mutex_;
  trace::Ring record_;
  std::set<std::uint64_t> waiting_;  // Tickets.
  std::uint64_t published_ = 0;
  std::uint64_t tail_ = 0;
  std::uint32_t lifetime_ms_ = 0;
  bool excused_ = false;
  bool closed_ = false;
};

}  // namespace objwire::run
