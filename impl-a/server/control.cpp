// Control requests (spec/control.md).
#include <algorithm>

#include "protocol/offer.hpp"
#include "server/operations.hpp"
#include "server/small_reads.hpp"

namespace objwire::server {
namespace {

using namespace protocol;

constexpr std::size_t kMaxConnectionsInAll = 1024;

Result<std::shared_ptr<Session>> session_for(Exchange& exchange, bool offered, const std::string& name) {
  if (!offered) return typed_error(Code::unsupported, "The server does not offer that feature.");
  return exchange.service.sessions.find(name, exchange.claim.access_key);
}

Result<Control> answer(Exchange& exchange, const Hello& hello) {
  Service& service = exchange.service;
  if (std::ranges::count(hello.versions, kVersion) == 0) {
    return typed_error(Code::unsupported, "The server speaks only version 1.");
  }
  Welcome welcome{.version = kVersion,
                  .instance = service.sessions.instance(),
                  .features = names_of(service.config.extensions),
                  .limits = kLimits,
                  .agent = kAgent};
  welcome.session = TRY(service.sessions.open(exchange.claim.access_key));
  if (service.fabric->has_dc()) welcome.transports.emplace_back("dc");
  if (service.config.extensions.rc) welcome.transports.emplace_back("rc");
  return welcome;
}

Result<Control> answer(Exchange& exchange, const Connect& connect) {
  Service& service = exchange.service;
  const auto session = TRY(session_for(exchange, service.config.extensions.rc, connect.session));
  if (const auto allowed = exchange.requester().authorize(connect.client.port); !allowed) {
    return typed_error(Code::unreachable, allowed.error().message);
  }
  // No lock is held while the client's address is looked up (RC-10), so a connection is counted before it exists.
  const std::size_t pending = ++service.connecting;
  const std::unique_ptr<Service, void (*)(Service*)> counted(&service, [](Service* own) { --own->connecting; });
  if (service.sessions.sweep() + pending > kMaxConnectionsInAll) {
    return typed_error(Code::busy, "The server has too many connections.");
  }
  const auto opened = TRY(service.fabric->connect(connect.client));
  const std::uint32_t number = TRY(session->add({opened.first, connect.client.port}));
  return Connected{number, opened.second};
}

Result<Control> answer(Exchange& exchange, const Disconnect& disconnect) {
  const auto session = TRY(session_for(exchange, exchange.service.config.extensions.rc, disconnect.session));
  session->disconnect(disconnect.connection);
  return Disconnected{};
}

Result<Control> answer(Exchange& exchange, const Fence& fence) {
  const auto session = TRY(session_for(exchange, exchange.service.config.extensions.fence, fence.session));
  return Fenced{session->fence(fence)};
}

Result<Control> answer(Exchange& exchange, const ReadBatch& batch) {
  exchange.record.operation = "ReadBatch";
  TRY(session_for(exchange, exchange.service.config.extensions.batch, batch.session));
  return TRY(read_batch(exchange, batch));
}

Result<Control> answer(Exchange& exchange, const OpenQueue& open) {
  TRY(session_for(exchange, exchange.service.config.extensions.queue, open.session));
  return TRY(open_queue(exchange, open));
}

Result<Control> answer(Exchange& exchange, const CloseQueue& close) {
  Service& service = exchange.service;
  const auto session = TRY(session_for(exchange, service.config.extensions.queue, close.session));
  std::unique_lock lock(service.opening);
  session->spend(close.sequence);
  lock.unlock();
  service.queues.close(close.session, close.sequence);
  return QueueClosed{};
}

template <typename Answer>
Result<Control> answer(Exchange&, const Answer&) {
  return typed_error(Code::unknown_message, "The message is an answer, not a request.");
}

Result<Control> handle(Exchange& exchange) {
  const Control request = TRY(parse_control(exchange.body));
  return std::visit([&](const auto& message) { return answer(exchange, message); }, request);
}

}  // namespace

Result<void> control(Exchange& exchange) {
  const auto result = handle(exchange);
  if (result) return exchange.respond(200, encode_control(*result), kControlType);
  const Refusal refusal{code_of(result.error()), result.error().message};
  exchange.record.error = result.error().code + ": " + refusal.message;
  return exchange.respond(control_status(refusal.code), encode_control(refusal), kControlType);
}

}  // namespace objwire::server
