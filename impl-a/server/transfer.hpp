// Moving one request's payload by RDMA.
#pragma once

#include "server/access.hpp"

namespace objwire::server {

/// Each call returns only when the card has finished with everything that it posted (ORD-1, ORD-2).
class Transfer {
 public:
  /// Null if the request has no token. For an ow1 token, this is the admission of spec/ow1.md.
  static Result<std::unique_ptr<Transfer>> admit(Exchange& exchange, Direction direction);
  Transfer(Exchange& exchange, std::unique_ptr<Access> access) : exchange_(exchange), access_(std::move(access)) {}

  const protocol::Token& token() const { return access_->token(); }

  /// Only one of these, once. On success they add the reply headers. A decline means that nothing was posted.
  Result<void> send(ObjectReader& reader, Range range);
  Result<void> receive(const protocol::ByteSink& sink);

  /// What to answer for an error of the storage. Once the window has been accessed, that is never a status which tells
  /// the client otherwise (ORD-3), and never one of the protocol's own errors.
  Error storage_error(const Error& error) const;

 private:
  /// An operation's local memory, and the operation while it is in flight.
  struct Slot {
    rdma::Initiator::Ticket ticket = 0;
    Bytes bytes;
    Loans::Held loan;  ///< Null for staging memory.
  };

  Result<void> acquire(std::uint64_t size);
  Result<void> write_all(ObjectReader& reader, Range range);
  Result<void> read_all(const protocol::ByteSink& sink);
  Result<void> post(Slot& slot, Direction direction, const Segment& remote);
  Result<void> complete(Slot& slot);
  Result<void> conclude(Result<void> moved, std::uint64_t size);

  Exchange& exchange_;
  std::optional<Direction> accessed_;  ///< Set by the first operation.
  std::array<Slot, Staging::kSlots> slots_;
  std::unique_ptr<Access> access_;  ///< Last, so that it waits for the card before the loans go.
};

}  // namespace objwire::server
