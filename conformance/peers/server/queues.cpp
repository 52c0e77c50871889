#include "peers/server/queues.hpp"

#include <algorithm>

#include "peers/server/queue.hpp"
#include "peers/server/refusal.hpp"

namespace objwire::peers {
namespace {

constexpr std::uint32_t longest_lifetime_ms = 600'000;
constexpr io::Milliseconds time_to_answer{100};
constexpr std::size_t max_ring_faults = 16;

}  // namespace

Queues::~Queues() { abandon(); }

control::BodyUnion Queues::open(Exchange& exchange, const control::OpenQueueT& request) {
  Catalogue catalogue = admit_reading(exchange);
  control::QueueOpenedT opened;
  opened.objects = catalogue.states();
  opened.lifetime_ms = std::min(request.lifetime_ms, longest_lifetime_ms);

  const std::lock_guard lock(mutex_);
  queues_.remove_if([](const Served& served) { return served.queue->is_finished(); });
  const auto count = std::ranges::count_if(queues_, [&](const Served& served) {
    return served.queue->is_open() && served.queue->token().session == catalogue.token.session;
  });
  if (count >= exchange.backend.policy.max_queues) throw Refusal{wire::control_error(control::ErrorCode::over_limit)};
  // The lifetime counts from the answer, which is yet to be sent.
  const io::Milliseconds lifetime = io::Milliseconds(opened.lifetime_ms) + time_to_answer;
  const auto queue = exchange.backend.policy.make_queue({exchange, catalogue, *request.ring, lifetime});
  queues_.push_back({queue, std::jthread([queue] { queue->run(); })});
  return wire::make_body(std::move(opened));
}

void Queues::close(const control::CloseQueueT& request) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(queues_, [&](const Served& served) {
    const wire::Token& token = served.queue->token();
    return token.session == request.session && token.sequence == request.sequence;
  });
  const std::shared_ptr<ServerQueue> queue = found == queues_.end() ? nullptr : found->queue;
  lock.unlock();
  if (queue) queue->close();
}

void Queues::abandon() {
  const std::lock_guard lock(mutex_);
  for (const Served& served : queues_) served.queue->stop();
}

void Queues::note_ring_fault(std::string text) {
  const std::lock_guard lock(mutex_);
  if (ring_faults_.size() < max_ring_faults) ring_faults_.push_back(std::move(text));
}

std::vector<std::string> Queues::ring_faults() {
  const std::lock_guard lock(mutex_);
  return ring_faults_;
}

}  // namespace objwire::peers
