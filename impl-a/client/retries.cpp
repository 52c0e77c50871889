#include "client/retries.hpp"

namespace objwire::client {
namespace {

constexpr Duration kFirstPause{50};
constexpr Duration kFirstThrottledPause{300};
constexpr Duration kLongestPause{20000};

}  // namespace

bool is_passing(const Error& error) {
  return error.cause() == ErrorCause::throttled || error.cause() == ErrorCause::unavailable;
}

Result<void> Retries::back_off(const Error& error) {
  const Duration first = error.cause() == ErrorCause::throttled ? kFirstThrottledPause : kFirstPause;
  const Duration most = std::min<Duration>(first * (1 << std::min(failures_++, 16U)), kLongestPause);
  // The random half keeps clients apart. The fixed half means that the default attempts outlast two seconds of
  // SlowDown.
  const Duration pause = most / 2 + Duration(random_number() % (most.count() / 2 + 1));
  if (config_.log) config_.log(fmt::format("trying again in {} ms: {}", pause.count(), describe(error)));
  return deadline_.sleep(pause);
}

}  // namespace objwire::client
