// Moves the payload of one object request: by RDMA if it can, with retries and failover, and else over HTTP.
#pragma once

#include "client/memory.hpp"
#include "client/ways.hpp"
#include "protocol/reply.hpp"

namespace b {

/// One GetObject, PutObject or UploadPart.
struct Job {
  Request request;
  std::span<char> window;  ///< A PUT's payload, which is only read; or where a GET's goes.
  Deadline deadline;

  Direction direction() const { return request.method == "PUT" ? Direction::put : Direction::get; }
};

struct Moved {
  int status = 0;
  Headers headers;
  uint64_t bytes = 0;
  bool by_rdma = false;
};

class Mover {
 public:
  Mover(const ClientOptions& options, const Requester& requester, Ways& ways, StandingRegistrations& standing)
      : options_(options), requester_(requester), ways_(ways), standing_(standing), proven_(!options.fallback) {}

  /// Throws a Failure. However it ends, no token of the job can still reach the window.
  Moved move(const Job& job);
  /// The most that one job should move.
  uint64_t piece_size(const Deadline& deadline);

 private:
  /// What came of one attempt.
  struct Verdict {
    /// `renew` is for a token, a session, a connection or a grant that is stale. A new one needs no pause.
    enum class Next { done, renew, again, again_after_fault, fall_back };
    Next next;
    Failure why{""};  ///< Unless done: what to report if this attempt is the last.
    Moved moved;
  };

  Verdict move_by_rdma(const Job& job, Retry& retry);
  std::optional<Verdict> choose_way(const Job& job, Way& way);
  Verdict attempt(const Job& job, bool may_use_standing);
  Request with_token(const Job& job, const Way& way, Window& window);
  Verdict judge(const Job& job, const Way& way, Response response);

  const ClientOptions& options_;
  const Requester& requester_;
  Ways& ways_;
  StandingRegistrations& standing_;
  std::atomic<bool> proven_;  // FALL-6.
};

}  // namespace b
