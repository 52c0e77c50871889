#include "peers/peers.hpp"
#include "peers/server/exchange.hpp"

namespace objwire::peers {
namespace {

constexpr io::Milliseconds idle_limit{600'000};
constexpr io::Milliseconds send_limit{120'000};

trace::Response dispatch(Exchange& exchange) {
  switch (exchange.s3.operation) {
    case wire::Operation::get_object:
    case wire::Operation::head_object: return get_object(exchange);
    case wire::Operation::put_object: return put_object(exchange);
    case wire::Operation::upload_part: return upload_part(exchange);
    case wire::Operation::control: return control_message(exchange);
    default: return other_operation(exchange);
  }
}

}  // namespace

struct Server::State {
  State(const ServerPolicy& policy, std::vector<std::shared_ptr<io::Device>> devices)
      : backend(policy, std::move(devices)) {}

  std::vector<wire::Credentials> known() {
    const std::lock_guard lock(mutex);
    return credentials;
  }

  trace::Response respond(Exchange& exchange) {
    trace::Response response;
    try {
      inspect(exchange, known());
      backend.policy.on_arrival(exchange);
      authenticate(exchange);
      backend.policy.on_request(exchange);
      admit(exchange);
      authorize(exchange);
      response = dispatch(exchange);
    } catch (const Refusal& refusal) {
      response = refusal.response;
    } catch (const io::Error& error) {
      response = wire::error_response(503, "SlowDown", error.what());
    }
    if (exchange.admitted) response.headers.set(wire::instance_header, backend.sessions.instance());
    backend.policy.on_response(exchange, response);
    exchange.running_token.reset();
    return response;
  }

  Backend backend;
  std::mutex mutex;
  std::vector<wire::Credentials> credentials;
};

Server::Server(wire::Credentials credentials, std::vector<std::shared_ptr<io::Device>> devices,
               const ServerPolicy& policy)
    : state_(std::make_unique<State>(policy, std::move(devices))) {
  add_credentials(std::move(credentials));
}

Server::~Server() = default;

void Server::add_credentials(wire::Credentials credentials) {
  const std::lock_guard lock(state_->mutex);
  state_->credentials.insert(state_->credentials.begin(), std::move(credentials));
}

void Server::add_guest(wire::Credentials credentials) {
  state_->backend.guest = credentials.access_key;
  add_credentials(std::move(credentials));
}

trace::Response Server::handle(const trace::Request& request) {
  Exchange exchange{state_->backend, request};
  return state_->respond(exchange);
}

void Server::serve(io::HttpConnection& connection) {
  const std::string peer_host = connection.socket().peer_host();
  while (auto request = connection.read_request(io::after(idle_limit))) {
    Exchange exchange{state_->backend, std::move(*request), peer_host};
    connection.send(state_->respond(exchange), exchange.request.method == "HEAD", io::after(send_limit));
    if (exchange.afterwards && connection.socket().readable(io::after(idle_limit))) exchange.afterwards();
    if (!connection.reusable()) return;
  }
}

std::optional<trace::Content> Server::probe(const wire::Token& token, std::int64_t offset, std::uint64_t length,
                                            const std::optional<trace::Content>& bytes) {
  Transfer transfer = bytes ? Transfer::writing(token, *bytes, offset) : Transfer::reading(token, length, offset);
  if (const auto session = state_->backend.sessions.find(token.session)) {
    transfer.channel = session->connection(token.connection);
  }
  state_->backend.mover.run(transfer);
  return transfer.end == Transfer::End::done ? std::optional(transfer.bytes) : std::nullopt;
}

void Server::damage(const std::string& bucket, const std::string& key) {
  state_->backend.store.spoil_checksums({.bucket = bucket, .key = key});
}

void Server::steer_queues(Steering steering) { state_->backend.queues.steer(steering); }

std::vector<std::string> Server::ring_faults() { return state_->backend.queues.ring_faults(); }

void Server::restart() {
  state_->backend.queues.abandon();
  state_->backend.sessions.restart();
}

}  // namespace objwire::peers
