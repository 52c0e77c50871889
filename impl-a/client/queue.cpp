#include "client/queue.hpp"

#include "client/petition.hpp"
#include "client/queue_memory.hpp"
#include "memory/access.hpp"
#include "objwire/detail/machine.hpp"
#include "protocol/reads.hpp"

namespace objwire {
namespace {

using client::Window;
using detail::Word;

constexpr Duration kCloseBound{1000};
constexpr Duration kAbandonBound{250};
constexpr std::uint32_t kWarp = 32;

Result<void> validate(const std::vector<ObjectVersion>& objects, const QueueOptions& options, const Buffer& memory) {
  TRY(client::validate(objects));
  TRY(memory::validate(memory));
  const std::uint64_t size = TRY(options.memory_size());
  std::size_t encoded = 0;
  for (const ObjectVersion& object : objects) encoded += protocol::encoded_size(object);
  if (objects.empty() || encoded > client::kMessageRoom) {
    return fail(ErrorKind::invalid_argument, "a queue needs at least one object, and names that fit 62 KiB together");
  }
  if ((memory.data || memory.kind) && memory.size < size) {
    return fail(ErrorKind::invalid_argument, "the queue needs {} bytes of memory, and has {}", size, memory.size);
  }
  if (memory.kind && options.entries < kWarp) {
    return fail(ErrorKind::invalid_argument, "a queue for kernels needs at least {} entries", kWarp);
  }
  if (options.lifetime <= Duration::zero() || options.timeout.value_or(Duration(1)) <= Duration::zero()) {
    return fail(ErrorKind::invalid_argument, "a queue's lifetime and time-out must be above 0");
  }
  return {};
}

void take_back(rdma::Grant& grant, Window& window) {
  if (!revoke(grant, window.path) && window.connection) window.connection->target->close();
}

}  // namespace

Result<void> Queue::Impl::open(client::Job& job, std::vector<ObjectVersion> names, const QueueOptions& options,
                               Buffer memory) {
  TRY(validate(names, options, memory));
  if (!memory.data) {
    own_memory_ = TRY(memory::Pages::allocate(*options.memory_size()));
    memory = own_memory_->buffer();
  }
  job.for_queue = true;
  kind = memory.kind;
  layout = client::lay_out(options, memory.data);
  layout.on_device = kind != nullptr;
  layout.objects = static_cast<std::uint32_t>(names.size());
  const Duration timeout = std::min<Duration>(options.timeout.value_or(context_.config.timeout), std::chrono::years(1));
  layout.timeout_ns = std::chrono::nanoseconds(timeout).count();
  TRY(clear(
      {layout.ending, static_cast<Word>(layout.ring_memory - reinterpret_cast<std::byte*>(layout.ending)), kind}));

  lifetime = std::min(options.lifetime, Duration(UINT32_MAX));
  protocol::OpenQueue message{.objects = std::move(names), .lifetime_ms = static_cast<std::uint32_t>(lifetime.count())};
  const Word size = Word{layout.entries} * layout.block_size;
  while (rings_.size() < options.rings) {
    const auto opened = petition(job, &Extensions::queue, {layout.blocks + rings_.size() * size, size, kind},
                                 [&](std::unique_ptr<Window>& window) { return open_ring(job, message, window); });
    if (opened) continue;
    const bool no_more = opened.error().kind == ErrorKind::declined || opened.error().status == 503;
    if (rings_.empty() || !no_more) return opened;
    break;
  }
  for (const Ring& ring : rings_) {
    const auto& connection = ring.window->connection;
    if (connection && connection->lost) return fail(ErrorKind::rdma, "the connection failed while the queue opened");
  }
  layout.rings = static_cast<std::uint32_t>(rings_.size());

  std::vector<Word> sizes;
  for (const ObjectState& state : objects) sizes.push_back(state.status == 200 ? state.size : detail::kUnreadable);
  return store(layout.sizes, std::as_bytes(std::span(sizes)));
}

Result<void> Queue::Impl::open_ring(client::Job& job, protocol::OpenQueue& message, std::unique_ptr<Window>& window) {
  const Buffer ring{layout.ring_memory + rings_.size() * layout.ring_stride, detail::ring_size(layout.entries), kind};
  TRY(clear(ring));  // Each time, since the server may have written End for an earlier attempt.
  const auto grant = TRY(rdma::Grant::create_both_ways(window->path.device, ring));
  const Segment segment = grant->segment_for(ring);
  message.session = window->session->welcome.session;
  message.token = to_ow1_token(window->token());
  message.ring = {segment.address, segment.rkey, layout.entries};
  const auto agreed = [&]() -> Result<void> {
    const auto opened = TRY(window->session->ask<protocol::QueueOpened>(message, window->credentials(), job.deadline));
    const bool fitting = opened.objects.size() == layout.objects;
    if (!fitting || (!rings_.empty() && opened.objects != objects)) {
      return fitting ? fail(ErrorKind::declined, "an object changed between two rings")
                     : fail(ErrorKind::protocol, "the server's QueueOpened does not fit the request");
    }
    objects = opened.objects;
    lifetime = std::min(lifetime, Duration(opened.lifetime_ms));
    return {};
  }();
  if (agreed) {
    rings_.push_back({std::move(window), grant});
    return {};
  }
  // The server may have opened it all the same, and its next READ would close the other rings' connection.
  if (agreed.error().kind != ErrorKind::s3 || protocol::code_of(agreed.error()) == protocol::Code::spent) {
    tell_closed(*window, Deadline::after(kAbandonBound));
  }
  take_back(*grant, *window);  // QUE-18
  return agreed;
}

void Queue::Impl::tell_closed(const Window& window, const Deadline& deadline) const {
  // The credential may have been renewed since the queue opened.
  const auto current = context_.config.credentials();
  const bool same = current && current->access_key == window.credentials().access_key;
  const protocol::Ticket& ticket = *window.token().ticket;
  std::ignore = window.session->ask<protocol::QueueClosed>(protocol::CloseQueue{ticket.session, ticket.sequence},
                                                           same ? *current : window.credentials(), deadline);
}

void Queue::Impl::close() {
  const std::lock_guard lock(closing_);
  if (closed_.exchange(true) || rings_.empty()) return;
  if (kind) {
    // If this fails the device has too, and its readers still have their time-out.
    const Word closed = detail::kClosed;
    std::ignore = store(layout.ending, std::as_bytes(std::span(&closed, 1)));
  } else {
    detail::SharedAtomic(*layout.ending).store(detail::kClosed);
  }
  const Deadline deadline = Deadline::after(kCloseBound);
  for (const Ring& ring : rings_) tell_closed(*ring.window, deadline);
  for (const Ring& ring : rings_) take_back(*ring.grant, *ring.window);
  rings_.clear();
}

Result<void> Queue::Impl::check() const {
  Word ending = detail::kClosed;
  if (!closed_ && kind) TRY(kind->copy_to_host(layout.ending, std::as_writable_bytes(std::span(&ending, 1))));
  if (!closed_ && !kind) ending = detail::SharedAtomic(*layout.ending).load();
  switch (ending) {
    case detail::kOpen: return {};
    case detail::kExpired: return Error{ErrorKind::rdma, "the queue's lifetime has passed", 0, kQueueExpired};
    case detail::kBadTail: return fail(ErrorKind::rdma, "the server found the queue's ring damaged");
    case detail::kClosed: return fail(ErrorKind::cancelled, "the queue is closed");
    case detail::kLate:
      return fail(ErrorKind::timed_out, "the server left a read of the queue waiting for {} ms",
                  layout.timeout_ns / 1000000);
    default: return fail(ErrorKind::rdma, "the server has ended the queue");
  }
}

Result<void> Queue::Impl::store(void* to, Bytes bytes) const {
  if (kind) return kind->copy_from_host(bytes, to);
  std::memcpy(to, bytes.data(), bytes.size());
  return {};
}

Result<void> Queue::Impl::clear(const Buffer& buffer) {
  TRY(memory::fill(buffer, [](MutableBytes piece) -> Result<std::size_t> {
    std::memset(piece.data(), 0, piece.size());
    return piece.size();
  }));
  return {};
}

Queue::Queue(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Queue::Queue(Queue&&) noexcept = default;

Queue& Queue::operator=(Queue&& other) noexcept {
  if (impl_ && impl_ != other.impl_) impl_->close();
  impl_ = std::move(other.impl_);
  return *this;
}

Queue::~Queue() {
  if (impl_) impl_->close();
}

const std::vector<ObjectState>& Queue::objects() const { return impl_->objects; }
std::chrono::milliseconds Queue::lifetime() const { return impl_->lifetime; }
std::uint32_t Queue::rings() const { return impl_->layout.rings; }
const detail::Layout& Queue::layout(detail::CurrentLayout /*version*/) const { return impl_->layout; }
Result<void> Queue::check() const { return impl_->check(); }
void Queue::close() { impl_->close(); }

Result<std::vector<ReadStatus>> Queue::read(std::span<const Read> reads, const Buffer& to) const {
  const std::shared_ptr<Impl> queue = impl_;  // Another thread may replace this Queue while the call waits.
  if (queue->kind) return fail(ErrorKind::invalid_argument, "only kernels can read through a queue in device memory");
  TRY(memory::validate(to));
  TRY(queue->check());
  return client::read_all(*queue, reads, to);
}

}  // namespace objwire
