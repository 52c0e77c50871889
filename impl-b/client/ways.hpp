// How a client's tokens travel: the choice of path and transport, and what a refusal does to it.
#pragma once

#include "client/extensions.hpp"
#include "client/failover.hpp"
#include "protocol/token.hpp"

namespace b {

inline Failure no_rdma(const std::string& reason) { return {Failure::Kind::declined, "no RDMA: " + reason}; }

inline Failure no_transport() {
  return no_rdma("the server offers no transport that this client can use on an active port");
}

/// How one token travels.
struct Way {
  Candidate candidate;
  const Path* path = nullptr;
  std::shared_ptr<ClientSession> session;             ///< Null for a text token.
  std::shared_ptr<const verbs::Responder> dc_target;  ///< Null over RC.
  std::shared_ptr<RcConnection> connection;           ///< Null over DC.
  bool first_on_connection = false;

  /// With a session, each call takes a new sequence number (OWT-7).
  Token token(const Segment& window, Direction direction) const;
};

/// Thread-safe.
class Ways {
 public:
  /// An attempt sends at most one Hello, one Connect and one token. One more Hello may come before the first (HEL-9).
  static constexpr int max_token_attempts = 7;

  Ways(const ClientOptions& options, const Paths& paths, const Requester& requester)
      : options_(options),
        paths_(paths),
        requester_(requester),
        extensions_(options, requester),
        failover_(paths.size(), options.failure_memory) {}

  Extensions& extensions() { return extensions_; }
  Retry retry(const Deadline& deadline) const { return requester_.retry(deadline); }
  bool empty() const { return paths_.empty(); }
  /// Enough attempts that end in a fault to try both transports on every path.
  size_t max_faults() const { return std::max<size_t>(2 * paths_.size(), 3); }
  const Paths& paths() const { return paths_; }
  /// The path of the latest token, or else the first. There has to be one.
  const Path& path() const { return paths_[latest_path_]; }

  /// The best transport and device for the next token. None if no active port has a transport that both ends allow.
  /// `session` may be null.
  std::optional<Way> choose(const std::shared_ptr<ClientSession>& session);
  /// Over RC, gives the way a connection. If Connect fails, it fails over and returns why.
  std::optional<Failure> connect(Way& way, const Deadline& deadline);
  /// Forgets what a refusal says is gone. True if a new token may fare better.
  bool recover(const Way& way, ErrorCode code);
  /// For an error that may be a failed transfer. Over RC it is not one, since that would be `connection_lost`.
  void note_error(const Way& way);
  void note_decline(const Way& way) { failover_.note_decline(way.candidate.path); }

 private:
  const ClientOptions& options_;
  const Paths& paths_;
  const Requester& requester_;
  Extensions extensions_;
  Failover failover_;
  std::atomic<size_t> latest_path_ = 0;
};

}  // namespace b
