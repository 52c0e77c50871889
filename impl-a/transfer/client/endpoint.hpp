// What all of a client's transfers to one endpoint share.
#pragma once

#include "transfer/client/registry.hpp"

namespace objwire::client {

/// The most that one token names: a little under 4 GiB, which is also other clients' limit.
inline constexpr std::uint64_t kMaxWindow = 0xffff0000;

/// Safe to use from many threads.
struct Endpoint {
  explicit Endpoint(Paths devices) : paths(std::move(devices)) {}

  const Paths paths;
  Registry registry;
  /// Whether the endpoint has shown that it knows tokens (FALL-6).
  std::atomic<bool> proven = false;

  /// How much the process can pin, if that is less than `wanted` and the card enforces it. Otherwise nothing.
  std::optional<std::uint64_t> pinning_limit(std::uint64_t wanted);

 private:
  std::once_flag probed_;
  bool limit_enforced_ = false;
};

}  // namespace objwire::client
