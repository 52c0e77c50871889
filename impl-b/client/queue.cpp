#include "client/queue.hpp"

#include <thread>

namespace b {
namespace {

using namespace std::chrono_literals;

// A waiting thread sleeps, and longer the longer it has waited. Spinning would starve a software device of the CPU.
constexpr auto shortest_pause = 50us;
constexpr auto longest_pause = 10ms;

const char* describe(QueueEnd end) {
  switch (end) {
    case QueueEnd::none: return "the queue is closed";
    case QueueEnd::expired: return "the queue's lifetime has passed; open another";
    case QueueEnd::bad_tail: return "the server found a bad tail in the ring";
    default: return "the server has ended the queue; open another";
  }
}

}  // namespace

std::unique_ptr<ClientQueue> ClientQueue::open(const QueueCall& call, Ways& ways) {
  if (!RingLayout{call.slots}.valid()) throw Failure("a ring's slots are a power of two, from 2 to 65,536");
  if (call.objects.empty() || call.objects.size() > max_objects) throw Failure("a queue has 1 to 256 objects");
  if (call.buffer.empty() || call.lifetime_ms == 0) throw Failure("a queue needs a buffer and a lifetime");
  std::unique_ptr<ClientQueue> opened;
  const auto why = seek_admission(ways, "queue", call.deadline, [&](const Way& way) {
    std::unique_ptr<ClientQueue> queue(new ClientQueue(call, ways.extensions(), way));
    auto refusal = queue->ask_to_open(call);
    if (!refusal) opened = std::move(queue);
    return refusal;
  });
  if (why) throw *why;
  return opened;
}

ClientQueue::ClientQueue(const QueueCall& call, Extensions& extensions, Way way)
    : extensions_(extensions),
      way_(std::move(way)),
      window_size_(call.buffer.size()),
      ring_({call.slots}),
      ring_grant_(*way_.path, ring_.memory(), verbs::Access::remote_both, verbs::Ordering::strict),
      window_grant_(*way_.path, call.buffer, verbs::Access::remote_write, verbs::Ordering::strict) {}

std::optional<ControlAnswer> ClientQueue::ask_to_open(const QueueCall& call) {
  const Token token = way_.token(window_grant_.window(call.buffer).value(), Direction::get);
  const Segment ring = ring_grant_.window(ring_.memory()).value();
  control::OpenQueueT request;
  request.session = token.session;
  request.token = encode_ow1_token(token);
  request.objects = to_wire(call.objects);
  request.ring = std::make_unique<control::RingT>(
      control::RingT{.address = ring.address, .rkey = ring.rkey, .entries = call.slots});
  request.lifetime_ms = call.lifetime_ms;
  const std::string message = encode_message(std::move(request));
  if (message.size() > max_control_bytes) throw Failure("the names of a queue's objects have to fit 64 KiB");

  sequence_ = token.sequence;
  ControlAnswer answer = extensions_.exchange(message, way_.session.get(), call.deadline);
  // After `spent`, a duplicate of the request may have opened it.
  if (const auto* error = answer.body.AsError(); error && error->code != ErrorCode::spent) sequence_.reset();
  const auto* opened = answer.body.AsQueueOpened();
  if (!opened || opened->objects.size() != call.objects.size() || opened->lifetime_ms > call.lifetime_ms) return answer;
  objects_ = from_wire(opened->objects);
  lifetime_ms_ = opened->lifetime_ms;
  return std::nullopt;
}

std::vector<ReadStatus> ClientQueue::read(std::span<const Read> reads, const Deadline& deadline) try {
  return exchange(reads, deadline);
} catch (const std::exception&) {
  close();
  throw;
}

std::vector<ReadStatus> ClientQueue::exchange(std::span<const Read> reads, const Deadline& deadline) {
  std::vector<ReadStatus> statuses(reads.size());
  std::vector<std::pair<uint64_t, size_t>> waiting;  // Tickets, with their indexes of `reads`.
  size_t started = 0;
  for (auto last_news = Clock::now();;) {
    std::unique_lock lock(ring_mutex_);
    const QueueEnd end = ring_.end();  // Before the completions, so that none that came before End is missed.
    const size_t taken = std::erase_if(waiting, [&](const auto& entry) {
      const auto& [ticket, index] = entry;
      const auto status = ring_.take(ticket);
      if (status) statuses[index] = believe(*status, judge(reads[index], objects_, window_size_));
      return status.has_value();
    });
    if (started == reads.size() && waiting.empty()) return statuses;
    if (closed_ || end != QueueEnd::none) throw Failure(describe(end));
    deadline.check();

    const size_t started_before = started;
    for (; started < reads.size(); ++started) {
      const auto ticket = ring_.push(reads[started]);
      if (!ticket) break;
      waiting.emplace_back(*ticket, started);
    }
    if (started > started_before) ring_.publish();
    lock.unlock();
    if (taken > 0 || started > started_before) last_news = Clock::now();
    std::this_thread::sleep_for(
        std::clamp<Clock::duration>((Clock::now() - last_news) / 4, shortest_pause, longest_pause));
  }
}

void ClientQueue::close() {
  const std::lock_guard lock(closing_);
  if (closed_.exchange(true)) return;
  // First, since the server's next READ of a revoked ring would close an RC connection. Its answer releases nothing.
  if (sequence_) extensions_.close_queue(*way_.session, *sequence_);
  window_grant_.revoke();
  ring_grant_.revoke();
}

}  // namespace b
