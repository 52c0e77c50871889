// The one policy for trying a request again. It follows the standard mode of the AWS SDKs.
#pragma once

#include "base/deadline.hpp"
#include "objwire/client.hpp"

namespace objwire::client {

/// Whether a later attempt may fare better.
bool is_passing(const Error& error);

/// The attempts of one request, over RDMA and HTTP together.
class Retries {
 public:
  Retries(const ClientConfig& config, const Deadline& deadline) : config_(config), deadline_(deadline) {}

  unsigned failures() const { return failures_; }
  /// Whether the failure of the current attempt would leave another.
  bool has_another() const { return failures_ + 1 < config_.max_attempts; }
  /// Counts a failure, and waits. Each wait is about twice as long as the one before, and throttling makes it longer.
  Result<void> back_off(const Error& error);

 private:
  const ClientConfig& config_;
  const Deadline& deadline_;
  unsigned failures_ = 0;
};

}  // namespace objwire::client
