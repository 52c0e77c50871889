#include "server/queues.hpp"

#include "transfer/server/sessions.hpp"

namespace objwire::server {
namespace {

using protocol::Code;
using protocol::typed_error;

constexpr Duration kCloseWait{5000};

}  // namespace

void Queues::Place::attach(const std::shared_ptr<rdma::Initiator>& initiator) {
  const std::lock_guard lock(all_.mutex_);
  state_->initiator = initiator;
}

bool Queues::Place::await_close(std::chrono::nanoseconds duration) {
  std::unique_lock lock(all_.mutex_);
  if (duration.count() > 0) state_->changed.wait_for(lock, duration, [&] { return state_->closed; });
  return state_->closed;
}

void Queues::Place::leave() {
  const std::lock_guard lock(all_.mutex_);
  if (!std::exchange(state_->left, true)) all_.open_.erase(name_);
  state_->changed.notify_all();
}

Result<std::unique_ptr<Queues::Place>> Queues::reserve(const std::string& session, std::uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  const auto own = std::distance(open_.lower_bound({session, 0}), open_.upper_bound({session, UINT64_MAX}));
  if (own >= kLimits.max_queues) return typed_error(Code::over_limit, "The session has too many queues.");
  if (open_.size() >= limit_) return typed_error(Code::busy, "The server has too many queues.");
  const Name name(session, sequence);
  return std::make_unique<Place>(*this, name, open_[name] = std::make_shared<State>());
}

Result<void> Queues::start(std::unique_ptr<Place> place, std::function<void(Place&)> serve) {
  try {
    workers_.run([shared = std::shared_ptr(std::move(place)), serve = std::move(serve)] { serve(*shared); });
  } catch (const std::system_error& error) {
    return typed_error(Code::busy, error.what());
  }
  return {};
}

void Queues::close(const std::string& session, std::uint64_t sequence) {
  std::unique_lock lock(mutex_);
  const auto found = open_.find({session, sequence});
  if (found == open_.end()) return;
  const std::shared_ptr<State> state = found->second;
  state->closed = true;
  state->changed.notify_all();
  if (state->changed.wait_for(lock, kCloseWait, [&] { return state->left; })) return;
  const auto initiator = state->initiator.lock();
  lock.unlock();
  if (initiator) initiator->close("a queue did not stop when it was closed");
}

}  // namespace objwire::server
