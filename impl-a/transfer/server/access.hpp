// What a token lets the server do to a client's memory, from its admission until the card has finished.
#pragma once

#include "protocol/token.hpp"
#include "transfer/server/engine.hpp"

namespace objwire::server {

/// Used by one thread at a time. It may outlive its request.
class Access {
 public:
  using Ticket = rdma::Initiator::Ticket;

  /// For an ow1 token, this is the admission of spec/ow1.md, which adds a header to `reply`.
  static Result<std::unique_ptr<Access>> admit(Engine& engine, const Requester& requester, protocol::Token token,
                                               Direction direction, Headers& reply);
  Access(Engine& engine, protocol::Token token) : engine_(engine), token_(std::move(token)) {}
  Access(const Access&) = delete;
  ~Access() { std::ignore = settle(); }

  const protocol::Token& token() const { return token_; }
  bool session_ended() const { return session_ && session_->ended(); }

  /// Takes staging memory and a queue pair, which all below needs. Fails with the error for an object request, or
  /// else with the typed error `unreachable` or `busy`.
  enum class For { object_request, control_request };
  Result<void> acquire(For request);
  Staging& staging() const { return *staging_; }
  std::uint32_t staging_key() const { return staging_key_; }
  const std::shared_ptr<rdma::Initiator>& initiator() const { return link_.initiator; }
  const rdma::DevicePtr& device() const { return link_.initiator->device(); }

  /// Fails if a fence, or the server's end, asks that no more be moved.
  Result<void> check() const;
  Result<Ticket> post(const rdma::Operation& operation);
  /// Also covers every earlier operation. Ticket 0 stands for none.
  Result<void> wait(Ticket ticket);
  /// Waits for all that was posted, and ends the token (ORD-1, FEN-2). Fails if an operation did.
  Result<void> settle();

 private:
  Result<void> admit_ticket(const Requester& requester, Direction direction);
  Error fabric_error(const Error& cause);

  Engine& engine_;
  protocol::Token token_;
  std::shared_ptr<Session> session_;  ///< Set while an ow1 token is running.
  Pool<Staging>::Lease staging_;
  std::uint32_t staging_key_ = 0;
  Link link_;
  Ticket last_ = 0;
};

}  // namespace objwire::server
