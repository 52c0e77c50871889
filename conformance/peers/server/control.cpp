// Control requests.
#include <algorithm>

#include "peers/server/exchange.hpp"
#include "peers/server/reads.hpp"

namespace objwire::peers {
namespace {

using control::ErrorCode;

[[noreturn]] void refuse_message(ErrorCode code, std::string_view why = "") {
  throw Refusal{wire::control_error(code, why)};
}

std::shared_ptr<Session> require(const Exchange& exchange, std::string_view feature, const std::string& name) {
  if (!exchange.backend.offers_feature(feature)) refuse_message(ErrorCode::unsupported);
  auto session = session_of(exchange, name);
  if (!session) refuse_message(ErrorCode::unknown_session);
  return session;
}

control::BodyUnion answer_hello(Exchange& exchange, const control::HelloT& hello) {
  Backend& backend = exchange.backend;
  if (std::ranges::count(hello.versions, wire::protocol_version) == 0) refuse_message(ErrorCode::unsupported);
  control::WelcomeT welcome;
  welcome.version = wire::protocol_version;
  welcome.instance = backend.sessions.instance();
  welcome.session = backend.sessions.open(exchange.access_key)->name;
  for (const std::string& feature : backend.policy.features) {
    if (backend.offers_feature(feature)) welcome.features.push_back(feature);
  }
  for (const char* transport : {"dc", "rc"}) {
    if (backend.offers_transport(transport)) welcome.transports.emplace_back(transport);
  }
  welcome.limits = std::make_unique<control::LimitsT>(control::LimitsT{.max_transfer_bytes = largest_put,
                                                                       .max_segments = wire::most_segments,
                                                                       .replay_window = Session::replay_window,
                                                                       .max_connections = Session::max_connections,
                                                                       .max_queues = backend.policy.max_queues});
  welcome.agent = "objwire " OBJWIRE_VERSION;
  return wire::make_body(std::move(welcome));
}

control::BodyUnion open_connection(Exchange& exchange, const control::ConnectT& connect) {
  const auto session = require(exchange, "rc", connect.session);
  const wire::QueuePairAddress peer = wire::from_message(*connect.queue_pair);
  const auto device = exchange.backend.mover.device_for(peer, false);
  if (!device) refuse_message(ErrorCode::unreachable);
  control::ConnectedT connected;
  connected.mtu = std::min(connect.mtu, device->mtu());
  connected.read_depth = std::min(connect.read_depth, device->read_depth());
  try {
    io::QueuePair queue_pair = io::QueuePair::rc(device, io::family_of(peer), io::RemoteAccess::none);
    queue_pair.connect({peer, connect.psn, connected.mtu, connected.read_depth});
    connected.queue_pair = wire::to_message(queue_pair.address());
    connected.queue_pair->global = peer.global;
    connected.connection =
        session->add_connection(std::make_shared<Channel>(device, std::move(queue_pair), exchange.backend.policy));
  } catch (const io::Error& error) {
    refuse_message(ErrorCode::unreachable, error.what());
  }
  if (connected.connection == 0) refuse_message(ErrorCode::over_limit);
  return wire::make_body(std::move(connected));
}

control::BodyUnion answer(Exchange& exchange) {
  const control::BodyUnion& body = exchange.message.body;
  if (const auto* hello = body.AsHello()) return answer_hello(exchange, *hello);
  if (const auto* connect = body.AsConnect()) return open_connection(exchange, *connect);
  if (const auto* disconnect = body.AsDisconnect()) {
    const auto channel = require(exchange, "rc", disconnect->session)->connection(disconnect->connection);
    if (channel) channel->closed = true;
    return wire::make_body(control::DisconnectedT{});
  }
  if (const auto* fence = body.AsFence()) {
    const auto session = require(exchange, "fence", fence->session);
    const io::Deadline deadline = io::after(io::Milliseconds(fence->wait_ms));
    return wire::make_body(control::FencedT{.outcome = session->fence(fence->sequences, deadline)});
  }
  if (const auto* batch = body.AsReadBatch()) {
    require(exchange, "batch", batch->session);
    return read_batch(exchange, *batch);
  }
  if (const auto* open = body.AsOpenQueue()) {
    require(exchange, "queue", open->session);
    return exchange.backend.queues.open(exchange, *open);
  }
  if (const auto* close = body.AsCloseQueue()) {
    require(exchange, "queue", close->session)->mark_spent(close->sequence);
    exchange.backend.queues.close(*close);
    return wire::make_body(control::QueueClosedT{});
  }
  const bool malformed = exchange.message.kind == wire::MessageKind::malformed;
  refuse_message(malformed ? ErrorCode::malformed : ErrorCode::unknown_message, exchange.message.problem);
}

}  // namespace

trace::Response control_message(Exchange& exchange) { return wire::control_answer(answer(exchange)); }

}  // namespace objwire::peers
