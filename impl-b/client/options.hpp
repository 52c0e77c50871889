#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>

#include "protocol/sigv4.hpp"

namespace b {

struct ClientOptions {
  std::string endpoint;
  /// The certificates to trust over TLS. Empty for the system's.
  std::string ca_file;
  /// Asked for each request, from any thread (AUTH-6).
  std::function<Credentials()> credentials;
  /// False to fail rather than move a payload over HTTP. That also vouches for the endpoint (FALL-6).
  bool fallback = true;
  /// Larger transfers are split into ranges or parts.
  uint64_t part_size = uint64_t{2} << 30;
  /// The extensions that the client may use.
  std::set<std::string> extensions = {"hello", "token", "rc", "fence", "batch", "queue"};
  bool allow_dc = true;
  bool allow_rc = true;
  /// The longest that a server may keep the client waiting at one point.
  std::chrono::milliseconds patience{30'000};
  /// How long a transport that has failed on a device is avoided, before it gets another trial.
  std::chrono::milliseconds failure_memory{300'000};
  /// For each request, the first included. The pauses between seven last from 3.15 to 6.3 seconds in all.
  int max_attempts = 7;
};

}  // namespace b
