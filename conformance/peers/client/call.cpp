#include "peers/client/call.hpp"

namespace objwire::peers {
namespace {

constexpr std::uint64_t slowest_bytes_per_ms = 16 << 10;

}  // namespace

Failure Failure::of(const trace::Response& response) {
  return {"the server answered " + wire::describe_status(response), adapter::Outcome::failed, response.status};
}

void Call::start(io::Milliseconds limit, const ClientPolicy& policy, long concurrent_calls) {
  Timeouts timeouts;
  if (limit.count() > 0) {
    timeouts.call = limit;
  } else {
    timeouts.response = response_timeout + io::Milliseconds(buffer.size() / slowest_bytes_per_ms);
  }
  timeouts.response += timeout_per_concurrent_call * std::min(concurrent_calls, max_concurrent_calls);
  policy.on_start(*this, timeouts);
  limit_ = io::after(timeouts.call);
  wait_ = timeouts.response;
  renew();
}

void Call::renew() { deadline_ = std::min(limit_, io::after(wait_)); }

void Call::check() const {
  if (cancelled_) throw Failure{"cancelled", adapter::Outcome::cancelled};
  if (io::Clock::now() >= deadline_) throw Failure{"the server did not answer in time", adapter::Outcome::timed_out};
}

void Call::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  if (watched_ != nullptr) watched_->shut_down();
}

void Call::watch(io::Socket* socket) {
  const std::lock_guard lock(mutex_);
  watched_ = socket;
  if (cancelled_ && watched_ != nullptr) watched_->shut_down();
}

}  // namespace objwire::peers
