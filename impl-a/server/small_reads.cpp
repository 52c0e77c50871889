#include "server/small_reads.hpp"

#include "server/ring_server.hpp"

namespace objwire::server {
namespace {

using protocol::Code;
using protocol::typed_error;

Result<std::unique_ptr<Access>> admit(Exchange& exchange, const std::string& session, const std::string& text) {
  if (!protocol::is_ow1(text)) return typed_error(Code::malformed, "The token is not an ow1 token.");
  protocol::Token token = TRY(protocol::parse_ow1_token(text));
  if (token.ticket->session != session) return typed_error(Code::malformed, "The token is of another session.");
  auto access = Access::admit(exchange.service, exchange.requester(), std::move(token), Direction::get, exchange.reply);
  if (!access && access.error().status == 403) return typed_error(Code::unreachable, access.error().message);
  return access;
}

}  // namespace

Result<protocol::BatchDone> read_batch(Exchange& exchange, const protocol::ReadBatch& batch) {
  const auto access = TRY(admit(exchange, batch.session, batch.token));
  TRY(access->acquire(Access::For::control_request));
  Gatherer gatherer(exchange, batch.objects);
  protocol::BatchDone done{gatherer.states(), std::vector<ReadStatus>(batch.reads.size())};
  const auto posted = gatherer.deliver(*access, batch.reads, done.statuses);
  TRY(access->settle());  // BAT-7
  TRY(posted);
  exchange.record.rdma_bytes = gatherer.bytes();
  return done;
}

Result<protocol::QueueOpened> open_queue(Exchange& exchange, const protocol::OpenQueue& open) {
  Service& service = exchange.service;
  std::unique_lock lock(service.opening);
  auto access = TRY(admit(exchange, open.session, open.token));
  auto place = TRY(service.queues.reserve(open.session, access->token().ticket->sequence));
  lock.unlock();
  TRY(access->acquire(Access::For::control_request));
  Gatherer gatherer(exchange, open.objects);
  const Duration lifetime = std::min(Duration(open.lifetime_ms), service.config.queue_lifetime);
  const protocol::QueueOpened opened{gatherer.states(), static_cast<std::uint32_t>(lifetime.count())};
  place->attach(access->initiator());
  auto server = RingServer::create(service, std::move(access), std::move(gatherer), open.ring);
  if (!server) return typed_error(Code::busy, server.error().message);
  auto serve = [&service, ring = std::shared_ptr(std::move(*server)), lifetime,
                record = exchange.record](Queues::Place& own) mutable {
    ring->run(own, lifetime, record);
    ring.reset();
    own.leave();
    service.report(record);
  };
  TRY(service.queues.start(std::move(place), std::move(serve)));
  return opened;
}

}  // namespace objwire::server
