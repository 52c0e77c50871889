// Connections and their threads.
#include <deque>
#include <thread>

#include "base/workers.hpp"
#include "http/socket.hpp"
#include "http/tls.hpp"
#include "protocol/offer.hpp"
#include "server/expiry.hpp"
#include "server/operations.hpp"
#include "server/slots.hpp"

namespace objwire {
namespace {

using server::ConnectionSlot;
using server::Exchange;
using server::Service;

constexpr Duration kSweepInterval{5000};
constexpr Duration kLinger{2000};
constexpr Duration kAcceptPause{20};
constexpr std::size_t kMaxLingering = 64;

Result<void> guarded_route(Exchange& exchange) {
  try {
    return server::route(exchange);
  } catch (const std::exception& exception) {
    return Error{ErrorKind::system, exception.what()};
  } catch (...) {
    return Error{ErrorKind::system, "the storage or a callback threw an exception"};
  }
}

// Returns whether another request may follow.
bool serve_request(Service& service, http::Connection& connection, ConnectionSlot& slot, const std::string& peer) {
  auto head =
      connection.receive_request({Clock::now() + service.config.timeout, service.config.timeout, &service.draining});
  if (!head && head.error().kind != ErrorKind::protocol) return false;
  const auto start = Clock::now();
  Exchange exchange(service, connection, head ? std::move(*head) : RequestHead{}, peer);
  exchange.on_authenticated = [&slot] { slot.set_serving(true); };
  const auto done = head ? guarded_route(exchange) : s3_error(400, "BadRequest", "{}", head.error().message);
  if (!done) exchange.respond(done.error());
  slot.set_serving(false);
  exchange.record.duration = std::chrono::floor<std::chrono::microseconds>(Clock::now() - start);
  service.report(exchange.record);
  if (head && exchange.keeps_connection()) return true;
  connection.close_gently(service.deadline().within(kLinger));
  return false;
}

}  // namespace

class Server::Impl {
 public:
  Impl(ServerConfig config, std::unique_ptr<server::Fabric> fabric, std::unique_ptr<http::Listener> listener,
       std::optional<http::TlsContext> tls)
      : service{std::move(config), std::move(fabric)},
        url((tls ? "https://" : "http://") + listener->address().to_string()),
        tls_(std::move(tls)),
        expirer_(service.config.upload_expiry.count() > 0 ? std::thread(server::expire_uploads, std::ref(service))
                                                          : std::thread()),
        acceptor_([this](std::unique_ptr<http::Listener> own) { accept_all(*own); }, std::move(listener)) {}
  ~Impl() { stop(); }

  void stop() {
    const std::lock_guard stopping(stop_mutex_);
    service.draining.raise();
    if (acceptor_.joinable()) acceptor_.join();
    if (expirer_.joinable()) expirer_.join();
    if (!connections_.finish_within(service.config.timeout)) service.aborting.raise();
    connections_.finish();
    service.queues.join();
    service.loans.expire(Duration::zero());
  }

  Service service;
  const std::string url;

 private:
  struct Admitted {
    server::ConnectionSlots::Lease slot;
    http::Listener::Accepted accepted;
  };
  struct Refused {
    http::Connection connection;
    Clock::time_point until;
  };

  void accept_all(http::Listener& listener) {
    for (auto next_sweep = Clock::now(); !service.draining.raised();) {
      const Duration patience = refused_.empty() ? kSweepInterval : kLinger;
      auto accepted = listener.accept({.patience = patience, .cancel = &service.draining});
      if (!accepted) {
        // Out of descriptors, say: do not spin.
        std::ignore = Deadline{.cancel = &service.draining}.sleep(kAcceptPause);
      } else if (auto slot = slots_.acquire(service.draining)) {
        admit(std::move(*accepted), std::move(slot));
      } else if (!tls_) {
        refuse(std::move(*accepted));
      }
      while (!refused_.empty() && (refused_.size() > kMaxLingering || Clock::now() >= refused_.front().until)) {
        refused_.pop_front();
      }
      if (Clock::now() < next_sweep) continue;
      service.sessions.sweep();
      service.loans.expire(kSweepInterval);
      next_sweep = Clock::now() + kSweepInterval;
    }
    refused_.clear();
  }

  void admit(http::Listener::Accepted accepted, server::ConnectionSlots::Lease slot) {
    const auto client = std::make_shared<Admitted>(Admitted{std::move(slot), std::move(accepted)});
    try {
      connections_.run([this, client] { run(std::move(client->accepted), *client->slot); });
    } catch (const std::system_error& error) {
      if (service.config.log) service.config.log(fmt::format("a connection got no thread: {}", error.what()));
    }
  }

  // It waits for nothing. The socket stays open a while, since a reset could destroy the answer.
  void refuse(http::Listener::Accepted client) {
    refused_.push_back({http::Connection(std::move(client.stream)), Clock::now() + kLinger});
    http::Connection& connection = refused_.back().connection;
    Exchange exchange(service, connection, {}, client.peer.to_string());
    exchange.respond(s3_error(503, "SlowDown", "The server has too many connections."));
    connection.close_gently(Deadline::after(Duration::zero()));
    service.report(exchange.record);
  }

  void run(http::Listener::Accepted client, ConnectionSlot& slot) {
    auto stream = tls_ ? tls_->wrap(std::move(client.stream)) : std::move(client.stream);
    if (!stream) return;
    http::Connection connection(slot.watch(std::move(*stream)));
    const std::string peer = client.peer.to_string();
    while (serve_request(service, connection, slot, peer)) continue;
  }

  std::optional<http::TlsContext> tls_;
  server::ConnectionSlots slots_{service.config.max_connections};
  std::mutex stop_mutex_;
  Workers connections_;
  std::deque<Refused> refused_;  ///< The accepting thread's own.
  std::thread expirer_;
  std::thread acceptor_;
};

Result<Server> Server::start(ServerConfig config) {
  if (!config.storage || !config.find_account || config.max_connections == 0 || config.timeout <= Duration::zero() ||
      config.queue_lifetime <= Duration::zero()) {
    return fail(ErrorKind::invalid_argument,
                "a server needs storage, accounts, connections, a time-out and a queue lifetime");
  }
  const http::Address address = TRY(http::Address::parse(config.listen));
  std::optional<http::TlsContext> tls;
  if (!config.tls_certificate_file.empty() || !config.tls_key_file.empty()) {
    tls = TRY(http::TlsContext::for_server(config.tls_certificate_file, config.tls_key_file));
  }
  auto fabric = TRY(server::Fabric::open(config.rdma, config.staging_memory));
  if (!fabric->has_devices()) config.extensions.rc = config.extensions.batch = config.extensions.queue = false;
  config.extensions = protocol::usable(config.extensions);
  auto listener = TRY(http::Listener::open(address));
  return Server(std::make_unique<Impl>(std::move(config), std::move(fabric), std::move(listener), std::move(tls)));
}

Server::Server(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Server::Server(Server&&) noexcept = default;
Server& Server::operator=(Server&&) noexcept = default;
Server::~Server() = default;

std::string Server::url() const { return impl_->url; }
std::string Server::rdma_status() const { return impl_->service.fabric->status(); }
void Server::stop() { impl_->stop(); }

}  // namespace objwire
