// The attempts of one request by RDMA: each gets a window, and each failure uses up some of an allowance.
#pragma once

#include "client/context.hpp"
#include "transfer/client/verdict.hpp"

namespace objwire::client {

class Attempts {
 public:
  explicit Attempts(Job& job) : retries(job.context.config, job.deadline), job_(job) {}

  Retries retries;

  /// `session` may be null.
  Result<std::unique_ptr<Window>> open(const Credentials& credentials, std::shared_ptr<Session> session,
                                       const Buffer& buffer, Direction direction, const std::string& md5 = "");
  /// Whether to send another token after this setback. If so, it has waited as long as it should.
  Result<bool> go_on(Verdict::Next next, const Error& reason);

 private:
  // With the Hello that starts a call, these stay within HEL-9.
  static constexpr int kMostTokens = 7;

  Job& job_;
  int tokens_ = 0;
  int connects_left_ = kMostTokens;
  std::size_t failed_routes_ = 0;
};

}  // namespace objwire::client
