// One get or put: what was asked, how long it may take, and how it went.
#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "io/socket.hpp"
#include "peers/policy.hpp"
#include "wire/adapter.hpp"
#include "wire/s3.hpp"

namespace objwire::peers {

struct Timeouts {
  /// Stands for no limit.
  static constexpr io::Milliseconds longest = std::chrono::hours(24);

  io::Milliseconds call = longest;
  io::Milliseconds response = longest;
};

/// Thrown to end a call.
struct Failure {
  std::string message;
  adapter::Outcome outcome = adapter::Outcome::failed;
  unsigned status = 0;

  /// Makes the failure for a response that is an S3 error.
  static Failure of(const trace::Response& response);
};

class Call {
 public:
  /// How long a call waits for each response, unless its buffer is large.
  static constexpr io::Milliseconds response_timeout{3500};
  /// And this much more for each call of the same client that is ahead of it, up to `max_concurrent_calls`.
  static constexpr io::Milliseconds timeout_per_concurrent_call{50};
  static constexpr long max_concurrent_calls = 64;
  /// How long it waits for each request that only tidies up.
  static constexpr io::Milliseconds cleanup_timeout{700};

  /// Starts the clock. A `limit` of 0 is none.
  void start(io::Milliseconds limit, const ClientPolicy& policy, long concurrent_calls = 0);
  /// The server has answered, so the wait for it starts afresh.
  void renew();
  io::Deadline deadline() const { return deadline_; }
  /// Throws the Failure of a call that is cancelled or out of time.
  void check() const;

  /// From any thread. It also shuts down the socket that was last given to watch().
  void cancel();
  void watch(io::Socket* socket);

  bool is_get = true;
  std::string bucket;
  std::string key;
  std::span<char> buffer;
  trace::Headers headers;
  std::map<std::string, std::string> query;
  std::optional<wire::Span> range;
  std::string checksum;

  unsigned tokens_sent = 0;
  bool used_rdma = false;
  bool used_http = false;
  std::string etag;  // These two are those of the object that it has read or stored.
  std::string version;

 private:
  io::Milliseconds wait_{};
  io::Deadline limit_;
  io::Deadline deadline_;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  io::Socket* watched_ = nullptr;
};

}  // namespace objwire::peers
