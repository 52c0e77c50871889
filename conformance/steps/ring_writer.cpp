#include "steps/ring_writer.hpp"

#include <algorithm>

#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

using After = RingPlan::After;
using wire::ReadStatus;
using wire::RingLayout;

constexpr int completion_limit_ms = 5000;  // QUE-8.
constexpr int end_limit_ms = 2000;         // QUE-12, and as long again for a busy machine.
constexpr int expiry_grace_ms = 1050;      // QUE-11.
constexpr int longest_lifetime_ms = 10'000;
constexpr io::Milliseconds idle_after{300};  // QUE-13.
constexpr io::Milliseconds rest_period{400};

}  // namespace

RingWriter::RingWriter(Lab& lab, const std::shared_ptr<io::Device>& device, std::uint32_t slots, const Buffer& window,
                       trace::Content before)
    : lab_(lab), ring_(slots), window_(window), before_(std::move(before)) {
  constexpr std::uint64_t margin = io::Ring::margin;
  const trace::Segment whole =
      region_.emplace(device, ring_.data() - margin, ring_.layout.size() + 2 * margin, io::RemoteAccess::both)
          .segment();
  record_ = {.place = {whole.address + margin, ring_.layout.size(), whole.rkey}, .slots = slots, .own = true};
}

std::int64_t RingWriter::now_ms() const {
  return std::chrono::ceil<io::Milliseconds>(io::Clock::now() - born_).count();
}

// Reads that share bytes take turns, so that each one's destination can be told.
bool RingWriter::has_room(const trace::Read& read) const {
  const std::uint64_t ticket = record_.entries.size();
  if (ticket >= record_.slots && waiting_.contains(ticket - record_.slots)) return false;
  return !wire::has_destination(read, window_.size()) || std::ranges::none_of(waiting_, [&](std::uint64_t other) {
    const trace::Read& earlier = record_.entries[other].read;
    return wire::has_destination(earlier, window_.size()) &&
           wire::overlap(wire::destination(earlier), wire::destination(read));
  });
}

void RingWriter::write(const trace::Read& read, std::int64_t ticket_off_by, trace::Stamp now) {
  const std::uint64_t ticket = record_.entries.size();
  ring_.write(ticket, {read, ticket + ticket_off_by});
  record_.entries.push_back({.read = read, .ticket_off_by = ticket_off_by, .written = now});
  waiting_.insert(ticket);
}

void RingWriter::publish(Job& job) {
  const std::uint64_t written = record_.entries.size();
  // Without End, nothing shows that the server has read the bad tail, and a good one would hide it.
  if (!job.spec.publish || published_ == written || (record_.bad_tail != trace::never && record_.end == 0)) return;
  const std::uint64_t tail = written + job.spec.tail_off_by;
  const bool surely_bad = *waiting_.begin() >= published_ && (tail < published_ || tail - published_ > record_.slots);
  if (tail != written && !surely_bad)
    throw io::Error("the vector's tail_off_by does not make a tail that is surely bad");
  const trace::Stamp now = lab_.stamp();
  if (tail != written) record_.bad_tail = std::min(record_.bad_tail, now);
  for (const std::int64_t ms = now_ms(); published_ < written; ++published_) {
    record_.entries[published_].published = now;
    record_.entries[published_].published_ms = ms;
    job.tickets.push_back(published_);
  }
  ring_.store_tail(tail_ = tail);
}

void RingWriter::start(Job& job) {
  const std::lock_guard lock(mutex_);
  collect();
  const trace::Stamp now = lab_.stamp();
  std::size_t number = 0;
  for (const ReadSpec& spec : job.spec.reads) {
    for (number += spec.count; job.next < number && has_room(job.reads[job.next]); ++job.next)
      write(job.reads[job.next], spec.ticket_off_by, now);
    if (job.next < number) break;
  }
  if (!waiting_.empty()) publish(job);
}

void RingWriter::collect() {
  const std::int64_t now = now_ms();
  if (record_.end == 0 && ring_.end() != 0) record_.end_ms = now_ms();
  if (record_.end_ms != 0) record_.end = ring_.end();
  std::erase_if(waiting_, [&](std::uint64_t ticket) {
    trace::RingEntry& entry = record_.entries[ticket];
    const auto status = wire::status_in(entry.completion = ring_.completion(ticket), ticket);
    if (!status) {
      const std::int64_t due =
          std::max(entry.published_ms, record_.answered_ms) + lab_.scaled(completion_limit_ms).count();
      const bool served = !excused_ && record_.bad_tail == trace::never && entry.published != trace::never;
      if (served && now > due && due < lifetime_ms_) entry.overdue = true;
      return false;
    }
    // Any other status leaves the destination untouched, and the last look shows whether it did.
    const bool may_write = status == ReadStatus::ok || status == ReadStatus::changed || status == ReadStatus::failed;
    if (may_write && wire::has_destination(entry.read, window_.size())) {
      entry.found = window_.peek(static_cast<std::int64_t>(entry.read.at), entry.read.length);
      window_.poke(static_cast<std::int64_t>(entry.read.at), before_.slice(entry.read.at, entry.read.length));
    }
    entry.seen = lab_.stamp();
    return true;
  });
}

std::string RingWriter::finish(Job& job) {
  if (job.spec.tail_off_by != 0) await_end(end_limit_ms);
  const auto unfinished = [&] {
    return std::ranges::count_if(job.tickets, [&](auto ticket) { return waiting_.contains(ticket); });
  };
  const auto progress = [&] { return record_.entries.size() - waiting_.size(); };
  std::unique_lock lock(mutex_);
  while (!job.spec.publish || job.next < job.reads.size() || unfinished() > 0 || job.tickets.empty()) {
    const std::size_t had = progress();
    io::Deadline limit = io::after(lab_.scaled(completion_limit_ms + quiet_period_ms));
    lock.unlock();
    io::poll_until(limit, [&] {
      const std::lock_guard again(mutex_);
      collect();
      const bool hopeless = job.spec.brief || !job.spec.publish || closed_ || record_.end != 0 ||
                            record_.bad_tail != trace::never || job.spec.after == After::expiry;
      if (hopeless) limit = std::min(limit, io::after(lab_.scaled(quiet_period_ms)));
      return progress() > had || io::Clock::now() >= limit;
    });
    start(job);
    lock.lock();
    if (progress() == had) return record_.end != 0 ? "ended" : "silent";
  }
  const bool failed = std::ranges::any_of(job.tickets, [&](auto ticket) {
    return wire::status_in(record_.entries[ticket].completion, ticket) == ReadStatus::failed;
  });
  return failed ? "busy" : "rdma";
}

void RingWriter::await_end(int milliseconds) {
  io::poll_until(io::after(lab_.scaled(milliseconds)), [&] { return ring_.end() != 0; });
  const std::lock_guard lock(mutex_);
  collect();
  record_.end_awaited = !excused_;
}

void RingWriter::await(After what) {
  if (what == After::pause || what == After::rest) io::pause_for(idle_after);
  if (what == After::rest) {
    const std::int64_t began = now_ms();
    const trace::Stamp from = lab_.stamp();
    io::pause_for(rest_period);
    const trace::Stamp to = lab_.stamp();
    const std::lock_guard lock(mutex_);
    record_.rest = {from, to, now_ms() - began + 1};
  }
  if (what != After::expiry) return;
  if (lifetime_ms_ > longest_lifetime_ms) throw io::Error("the vector waits for a lifetime of more than 10 seconds");
  io::poll_until(born_ + io::Milliseconds(record_.answered_ms + lifetime_ms_ + expiry_grace_ms), [&] {
    const std::lock_guard lock(mutex_);
    collect();
    return false;
  });
  await_end(end_limit_ms / 2);
}

void RingWriter::note_answer(std::uint32_t lifetime_ms) {
  const std::lock_guard lock(mutex_);
  record_.answered_ms = now_ms();
  lifetime_ms_ = lifetime_ms;
}

void RingWriter::excuse() {
  const std::lock_guard lock(mutex_);
  excused_ = true;
}

void RingWriter::note_closed() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void RingWriter::revoke() {
  const std::lock_guard lock(mutex_);
  region_.reset();
  excused_ = closed_ = true;
}

std::optional<std::string> RingWriter::damage() const {
  constexpr std::uint64_t margin = io::Ring::margin;
  const RingLayout& layout = ring_.layout;
  const std::string seen(ring_.data() - margin, layout.size() + 2 * margin);
  std::string expected(seen.size(), '\0');
  const auto put = [&](std::uint64_t at, const auto& value) {
    std::memcpy(&expected[margin + at], &value, sizeof value);
  };
  const auto leave = [&](std::uint64_t at) {
    expected.replace(margin + at, RingLayout::word, seen, margin + at, RingLayout::word);
  };
  put(layout.tail, tail_);
  leave(layout.end);
  for (std::uint64_t ticket = 0; ticket < record_.entries.size(); ++ticket) {
    const trace::RingEntry& entry = record_.entries[ticket];
    put(layout.entry(ticket), wire::Entry{entry.read, ticket + entry.ticket_off_by});
    put(layout.completion(ticket), entry.completion);
    if (waiting_.contains(ticket)) leave(layout.completion(ticket));
  }
  if (seen == expected) return std::nullopt;
  return describe_difference(trace::Content(seen), trace::Content(expected), -static_cast<std::int64_t>(margin));
}

trace::Ring RingWriter::conclude() {
  const std::lock_guard lock(mutex_);
  collect();
  record_.damage = damage();
  return record_;
}

}  // namespace objwire::run
