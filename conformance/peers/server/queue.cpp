#include "peers/server/queue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

namespace objwire::peers {
namespace {

using wire::ReadStatus;
using wire::RingLayout;

constexpr io::Milliseconds close_timeout{300};
constexpr io::Milliseconds fast_poll_period{30};
constexpr io::Milliseconds stale_period{100};

// Thrown to end a queue with this End, or with none.
struct QueueEnd {
  std::uint64_t end = 0;
};

trace::Content word(std::uint64_t value) {
  return trace::Content(std::string(reinterpret_cast<const char*>(&value), sizeof value));
}

}  // namespace

std::shared_ptr<ServerQueue> standard_server_queue(const QueueSetup& setup) {
  return std::make_shared<ServerQueue>(setup);
}

ServerQueue::ServerQueue(const QueueSetup& setup)
    : catalogue_(setup.catalogue),
      layout_{setup.ring.entries},
      ring_{.dc = catalogue_.token.dc, .segments = {{setup.ring.address, layout_.size(), setup.ring.rkey}}},
      session_(setup.exchange.running_token->session),
      channel_(setup.exchange.connection),
      expiry_(io::after(setup.lifetime)),
      running_token_(std::move(setup.exchange.running_token)) {}

void ServerQueue::run() {
  const io::Shield until_stopped;
  try {
    try {
      while (true) poll();
    } catch (const QueueEnd& queue_end) {
      if (queue_end.end != 0) write_end(queue_end.end);
    }
  } catch (const QueueEnd&) {  // End could not be written.
  }
  finished_ = true;
  running_token_.reset();
}

void ServerQueue::close() {
  stop();
  await_finish();
}

void ServerQueue::await_finish() const {
  io::poll_until(io::after(close_timeout), [this] { return is_finished(); });
}

void ServerQueue::poll() {
  if (has_expired()) throw QueueEnd{wire::end_expired};
  if (is_cancelled()) throw QueueEnd{wire::end_stopped};
  const std::uint64_t tail = accept_tail(read_tail());
  const Steering steering = catalogue_.backend.queues.steering();
  if (tail == served_ || steering == Steering::stall) return std::this_thread::sleep_for(poll_interval());
  if (steering == Steering::end) throw QueueEnd{wire::end_stopped};

  // One round takes the entries as far as the ring's last slot.
  const std::uint64_t count = std::min(tail - served_, layout_.slots - served_ % layout_.slots);
  serve(read_entries(count), steering);
  served_ += count;
  last_served_ = io::Clock::now();
}

bool ServerQueue::has_expired() const { return io::Clock::now() >= expiry_; }

bool ServerQueue::is_cancelled() const {
  return session_->ended || running_token_->session->is_fenced(running_token_->sequence);
}

std::uint64_t ServerQueue::read_tail() {
  return value_at<std::uint64_t>(read_ring(RingLayout::tail, RingLayout::word), 0);
}

// A client that keeps QUE-14 stays within one ring of the entries that have their results.
bool ServerQueue::is_valid_tail(std::uint64_t tail) const {
  return tail >= last_tail_ && tail - served_ <= layout_.slots;
}

std::uint64_t ServerQueue::accept_tail(std::uint64_t tail) {
  if (is_valid_tail(tail)) return last_tail_ = tail;
  catalogue_.backend.queues.note_ring_fault(
      fmt::format("the tail went from {} to {}, when {} entries had completions and the ring has {} slots", last_tail_,
                  tail, served_, layout_.slots));
  throw QueueEnd{wire::end_bad_tail};
}

io::Milliseconds ServerQueue::poll_interval() const {
  return io::Milliseconds(idle_time() < fast_poll_period ? 1 : 10);
}

std::string ServerQueue::read_entries(std::uint64_t count) {
  return read_ring(layout_.entry(served_), count * RingLayout::entry_size);
}

Transfer ServerQueue::completions_of(const Round& round,
                                     const std::function<std::uint64_t(std::uint64_t, ReadStatus)>& value) const {
  Transfer transfer;
  for (std::size_t index = 0; index < round.statuses.size(); ++index) {
    const std::uint64_t ticket = round.first_ticket + index;
    add_write(transfer, ring_, layout_.completion(ticket), word(value(ticket, round.statuses[index])));
  }
  return transfer;
}

// Values that mean "not yet": another lap's completion, and a ticket whose status has yet to land.
void ServerQueue::write_stale_completions(const Round& round) {
  for (const bool other_lap : {true, false}) {
    move(completions_of(round, [&](std::uint64_t ticket, ReadStatus) {
      const std::uint64_t other = ticket >= layout_.slots ? ticket - layout_.slots : ticket + layout_.slots;
      return other_lap ? wire::completion_of(other, ReadStatus::ok) : wire::completion_of(ticket, ReadStatus::none);
    }));
    std::this_thread::sleep_for(stale_period);
    // A completion may be seen half written only if it was 0 before.
    move(completions_of(round, [](std::uint64_t, ReadStatus) { return 0; }));
  }
}

void ServerQueue::serve(const std::string& entries, Steering steering) {
  Round round{.first_ticket = served_};
  for (std::uint64_t at = 0; at < entries.size(); at += RingLayout::entry_size) {
    const auto entry = value_at<wire::Entry>(entries, at);
    const std::uint64_t due = served_ + round.reads.size();
    if (entry.ticket != due)
      catalogue_.backend.queues.note_ring_fault(
          fmt::format("entry {} was published with the ticket {}", due, entry.ticket));
    round.reads.push_back(entry.read);
    round.stale.push_back(entry.ticket != due);
  }
  plan_round(catalogue_, round);
  if (steering == Steering::garble) {
    constexpr std::uint8_t not_ok[] = {6, 5, 129, 7, 255, 17};
    round.data.pieces.clear();
    for (std::size_t index = 0; index < round.statuses.size(); ++index)
      round.statuses[index] = static_cast<ReadStatus>(not_ok[(served_ + index) % std::size(not_ok)]);
  }
  round.completions = completions_of(round, wire::completion_of);
  catalogue_.backend.policy.on_round(catalogue_, round);
  if (steering == Steering::stale) write_stale_completions(round);

  deliver(round);
}

void ServerQueue::deliver(const Round& round) {
  move(round.data);
  if (!round.data.pieces.empty()) flush();
  move(round.completions);
}

void ServerQueue::flush() { read_ring(RingLayout::tail, RingLayout::word); }

void ServerQueue::write_end(std::uint64_t end) { move(Transfer::writing(ring_, word(end), RingLayout::end)); }

trace::Content ServerQueue::move(Transfer transfer) {
  transfer.channel = channel_;
  transfer.may_post = [this] { return !stopped_; };
  try {
    catalogue_.backend.mover.run(transfer);
  } catch (const io::Error&) {
    throw QueueEnd{};
  }
  if (transfer.left_in_doubt) running_token_->failed = true;
  if (transfer.end != Transfer::End::done) throw QueueEnd{};
  return transfer.bytes;
}

std::string ServerQueue::read_ring(std::uint64_t offset, std::uint64_t length) {
  return move(Transfer::reading(ring_, length, static_cast<std::int64_t>(offset))).str();
}

}  // namespace objwire::peers
