#include "transfer/server/access.hpp"

namespace objwire::server {
namespace {

using protocol::Code;
using protocol::typed_error;

// Less than the 10 seconds of ERR-1.
constexpr Duration kPatience{8000};

Error transfer_failed(const Error& cause) {
  return s3_error(500, "RDMATransferFailed", "The RDMA transfer failed: {}.", cause.message);
}

}  // namespace

Result<std::unique_ptr<Access>> Access::admit(Engine& engine, const Requester& requester, protocol::Token token,
                                              Direction direction, Headers& reply) {
  auto access = std::make_unique<Access>(engine, std::move(token));
  if (access->token_.ticket) {
    TRY(access->admit_ticket(requester, direction));
    set_header(reply, protocol::kInstanceHeader, engine.sessions.instance());
  }
  if (const auto* target = std::get_if<DcAddress>(&access->token_.route)) {
    TRY(requester.authorize(target->port));
    access->link_.client = target->port;
  }
  return access;
}

Result<void> Access::admit_ticket(const Requester& requester, Direction direction) {
  const protocol::Ticket& ticket = *token_.ticket;
  const auto* connection = std::get_if<protocol::RcConnection>(&token_.route);
  if (connection ? !engine_.extensions.rc : !engine_.fabric->has_dc()) {
    return typed_error(Code::unsupported, "The token's transport is not offered.");
  }
  if (ticket.direction != direction) return typed_error(Code::malformed, "The token is for the other direction.");
  auto session = TRY(engine_.sessions.find(ticket.session, requester.access_key));
  if (!session->start(ticket.sequence)) return typed_error(Code::spent, "The token's sequence number is spent.");
  session_ = std::move(session);
  const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now().time_since_epoch());
  if (ticket.expires_at_ms != 0 && ticket.expires_at_ms <= static_cast<std::uint64_t>(now.count())) {
    return typed_error(Code::expired, "The token has expired.");
  }
  if (connection) {
    const auto link = session_->find(connection->number);
    if (!link) return typed_error(Code::connection_lost, "The token's connection is not open.");
    link_ = *link;
  }
  return {};
}

Result<void> Access::acquire(For request) {
  const bool typed = request == For::control_request;
  const auto busy = [&](const Error& cause) {
    return typed ? typed_error(Code::busy, cause.message) : s3_error(501, "RDMAOutOfResources", "{}", cause.message);
  };
  // The address is looked up first, so that an unreachable client holds nothing that others wait for.
  std::optional<Fabric::DcRoute> route;
  if (const auto* target = std::get_if<DcAddress>(&token_.route)) {
    auto found = engine_.fabric->resolve(*target);
    if (typed && (!found || !*found)) return typed_error(Code::unreachable, "No port can reach the token's address.");
    if (!found) return transfer_failed(found.error());  // PATH-5
    if (!*found) return s3_error(501, "RDMANoRoute", "No DC device of the server's can reach the token's address.");
    route = std::move(*found);
  }
  auto staging = engine_.fabric->borrow_staging();
  if (!staging) return busy(staging.error());
  staging_ = std::move(*staging);
  if (route) {
    auto initiator = Fabric::borrow_dc(*route);
    if (!initiator) return busy(initiator.error());
    link_.initiator = std::move(*initiator);
  }
  const auto key = staging_->key_on(device());
  if (!key) return busy(key.error());
  staging_key_ = *key;
  return {};
}

Error Access::fabric_error(const Error& cause) {
  engine_.fabric->note_failure(*device(), link_.client);
  const Error failed = transfer_failed(cause);
  return std::holds_alternative<DcAddress>(token_.route) ? failed : typed_error(Code::connection_lost, failed.message);
}

Result<void> Access::check() const {
  TRY(Deadline{.cancel = &engine_.aborting}.check());
  if (session_ && session_->is_fenced(token_.ticket->sequence)) {
    return typed_error(Code::fenced, "A fence stopped the transfer.");
  }
  return {};
}

Result<Access::Ticket> Access::post(const rdma::Operation& operation) {
  const auto ticket = link_.initiator->post(operation, kPatience);
  if (!ticket) return fabric_error(ticket.error());
  return last_ = *ticket;
}

Result<void> Access::wait(Ticket ticket) {
  const auto done = ticket == 0 ? Result<void>() : link_.initiator->wait(ticket, kPatience);
  return done ? done : fabric_error(done.error());
}

Result<void> Access::settle() {
  auto done = wait(std::exchange(last_, 0));
  link_.initiator.reset();
  staging_.reset();
  if (session_) std::exchange(session_, nullptr)->finish(token_.ticket->sequence, !done);
  return done;
}

}  // namespace objwire::server
