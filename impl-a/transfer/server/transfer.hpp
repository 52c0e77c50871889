// Moving one request's payload by RDMA.
#pragma once

#include "protocol/aws_chunked.hpp"
#include "protocol/checksums.hpp"
#include "transfer/server/access.hpp"

namespace objwire::server {

/// Each call returns only when the card has finished with everything that it posted (ORD-1, ORD-2).
class Transfer {
 public:
  /// Null if the request has no token. For an ow1 token, this is the admission of spec/ow1.md. `reply` collects the
  /// response's headers, and outlives the result.
  static Result<std::unique_ptr<Transfer>> admit(Engine& engine, const Requester& requester, const Headers& request,
                                                 Direction direction, Headers& reply);
  Transfer(Engine& engine, std::unique_ptr<Access> access, Headers& reply)
      : engine_(engine), reply_(reply), access_(std::move(access)) {}

  const protocol::Token& token() const { return access_->token(); }

  /// Only one of these, once. On success they add the reply headers. A decline means that nothing was posted.
  /// `status` is that of the response, 200 or 206.
  Result<void> send(const ObjectName& name, ObjectReader& reader, Range range, int status);
  /// Passes the payload to `sink` and to `check`, which also gets the claims that the request and its token make.
  Result<void> receive(Headers request, bool has_body, protocol::PayloadCheck& check, const protocol::ByteSink& sink);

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
  Result<void> write_all(const ObjectName& name, ObjectReader& reader, Range range);
  Result<void> read_all(const protocol::ByteSink& sink);
  Result<void> post(Slot& slot, Direction direction, const Segment& remote);
  Result<void> complete(Slot& slot);
  Result<void> conclude(Result<void> moved, std::uint64_t size, int status);

  Engine& engine_;
  Headers& reply_;
  std::optional<Direction> accessed_;  ///< Set by the first operation.
  std::array<Slot, Staging::kSlots> slots_;
  std::unique_ptr<Access> access_;  ///< Last, so that it waits for the card before the loans go.
};

/// Whether a GET that met this error is answered with its bytes as the body. That holds for a decline in Core.
bool goes_in_band(const Error& error);
/// Adds the headers that tell a client what an error means for its token.
void add_error_headers(const Error& error, const Headers& request, Headers& reply);

}  // namespace objwire::server
