// A buffer on offer to the server, for one request (spec/memory.md).
#pragma once

#include "protocol/token.hpp"
#include "transfer/client/endpoint.hpp"
#include "transfer/client/session.hpp"

namespace objwire::client {

/// What a window is to be opened for.
struct WindowRequest {
  Buffer buffer;
  Direction direction = Direction::get;
  std::string md5;                     ///< Raw, or empty.
  std::shared_ptr<Standing> standing;  ///< Null for a grant of its own.
  /// Queues have RC connections of their own, since another call that gives up may close one.
  bool for_queue = false;
  std::size_t lane = 0;  ///< As in Paths::ranked().

  std::shared_ptr<Session> session;  ///< Null for Core. The rest is for its control requests.
  Credentials credentials;
  Deadline deadline;
  Duration connect_time{};
};

/// Once it is destroyed, no access under its token can harm the buffer. Unless it has been told that the response
/// released it, it takes the window to be in doubt.
class Window {
 public:
  /// On the best route that both ends have. Each connection that cannot be made takes one from `connects_left`.
  static Result<std::unique_ptr<Window>> open(const Paths& paths, const WindowRequest& request, int& connects_left);
  Window(const Route& route, Credentials credentials)
      : path(*route.path), transport(route.transport), credentials_(std::move(credentials)) {}
  Window(const Window&) = delete;
  ~Window() { close(); }

  Path& path;
  const Transport transport;
  std::shared_ptr<Session> session;        ///< Null for a text token.
  std::shared_ptr<Connection> connection;  ///< Null over DC.

  /// Adds the token and what goes with it.
  void add_to(Headers& headers) const;
  const protocol::Token& token() const { return token_; }
  const Credentials& credentials() const { return credentials_; }
  std::string route() const;
  /// Whether another call has revoked the standing registration under this one.
  bool disturbed() const { return grant_->revoked(); }
  void release() { in_doubt_ = false; }
  /// Does now what destruction would.
  void close();

 private:
  Result<void> reach(const WindowRequest& request);
  Result<void> grant(const WindowRequest& request);

  Credentials credentials_;
  std::shared_ptr<rdma::Target> dc_target_;
  std::shared_ptr<rdma::Grant> grant_;
  protocol::Token token_;
  bool standing_ = false;
  bool in_doubt_ = true;
};

}  // namespace objwire::client
