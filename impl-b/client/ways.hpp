// How a client's tokens travel: the choice of path and transport, and what a refusal does to it.
#pragma once

#include "client/extensions.hpp"
#include "protocol/token.hpp"

namespace b {

inline Failure no_rdma(const std::string& reason) { return {Failure::Kind::declined, "no RDMA: " + reason}; }

/// How one token travels.
struct Way {
  const Path* path = nullptr;
  std::shared_ptr<ClientSession> session;    ///< Null for a text token.
  std::shared_ptr<RcConnection> connection;  ///< Null over DC.

  /// With a session, each call takes a new sequence number (OWT-7).
  Token token(const Segment& window, Direction direction) const;
};

/// Thread-safe.
class Ways {
 public:
  /// An attempt sends at most one Hello, one Connect and one token. One more Hello may come before the first (HEL-9).
  static constexpr int max_token_attempts = 7;

  Ways(const ClientOptions& options, const Paths& paths, const Requester& requester)
      : paths_(paths), requester_(requester), extensions_(options, requester) {}

  Extensions& extensions() { return extensions_; }
  Retry retry(const Deadline& deadline) const { return requester_.retry(deadline); }
  bool empty() const { return paths_.empty(); }
  /// Enough attempts that end in a fault to try every path.
  size_t max_faults() const { return paths_.size() + 2; }
  /// The path that is used until it fails (PATH-4). There has to be one.
  const Path& path() const { return paths_[path_]; }

  /// Prefers ow1 to text, and DC to RC. `session` may be null. None, after failing over, if Connect fails.
  std::optional<Way> choose(const std::shared_ptr<ClientSession>& session, const Deadline& deadline);
  /// Forgets what a refusal says is gone. True if a new token may fare better.
  bool recover(const Way& way, ErrorCode code);
  void fail_over(const Way& way);

 private:
  const Paths& paths_;
  const Requester& requester_;
  Extensions extensions_;
  std::atomic<size_t> path_ = 0;
};

}  // namespace b
