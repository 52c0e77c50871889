#include "http/socket.hpp"

#include <fcntl.h>
#include <poll.h>

#include <boost/asio/ip/tcp.hpp>
#include <list>
#include <thread>

#include "base/busy_wait.hpp"
#include "http/asio.hpp"

namespace objwire::http {
namespace {

using asio::ip::tcp;

// How long an address may be silent before the next is tried beside it.
constexpr Duration kAttemptDelay{250};
// How soon a connection attempt notices its deadline or a cancel.
constexpr Duration kCheckInterval{10};

// Asio leaves a new socket open across exec.
void close_on_exec(int fd) { fcntl(fd, F_SETFD, FD_CLOEXEC); }

Error network_error(std::string_view action, const ErrorCode& code) {
  return fail(ErrorKind::network, "{}: {}", action, code.message());
}

class Socket final : public Stream {
 public:
  explicit Socket(tcp::socket socket) : socket_(std::move(socket)), fd_(socket_.native_handle()) {
    ErrorCode ignored;
    socket_.non_blocking(true, ignored);
    socket_.set_option(tcp::no_delay(true), ignored);
  }

  Result<std::size_t> read_some(MutableBytes to, const Deadline& deadline) override {
    TRY(deadline.check());
    for (ErrorCode code;;) {
      const std::size_t count = socket_.read_some(asio::buffer(to.data(), to.size()), code);
      if (!code || code == asio::error::eof) return count;
      if (code != asio::error::would_block) return network_error("cannot receive", code);
      if (busy_wait_.poll([this] { return readable(); })) continue;
      TRY(deadline.wait_for(fd_, POLLIN));
      busy_wait_.woke();
    }
  }

  Result<void> write(Bytes bytes, const Deadline& deadline) override {
    TRY(deadline.check());
    for (ErrorCode code; !bytes.empty();) {
      bytes = bytes.subspan(socket_.write_some(asio::buffer(bytes.data(), bytes.size()), code));
      if (code && code != asio::error::would_block) return network_error("cannot send", code);
      if (code) TRY(deadline.wait_for(fd_, POLLOUT));
    }
    return {};
  }

  void end_writing() override { shutdown(fd_, SHUT_WR); }
  void interrupt() override { shutdown(fd_, SHUT_RDWR); }

  bool readable() override {
    pollfd watched{fd_, POLLIN, 0};
    return poll(&watched, 1, 0) > 0;
  }

 private:
  tcp::socket socket_;
  const int fd_;
  BusyWait busy_wait_;
};

Address address_of(const tcp::endpoint& endpoint) { return {endpoint.address().to_string(), endpoint.port()}; }

class Acceptor final : public Listener {
 public:
  explicit Acceptor(const tcp::endpoint& endpoint)
      : acceptor_(shared_context(), endpoint), bound_(acceptor_.local_endpoint()) {
    close_on_exec(acceptor_.native_handle());
    acceptor_.non_blocking(true);
    // Otherwise, if a client has gone already, accept() waits for the next one.
    acceptor_.set_option(tcp::acceptor::enable_connection_aborted(true));
  }

  Address address() const override { return address_of(bound_); }

  Result<Accepted> accept(const Deadline& deadline) override {
    TRY(deadline.wait_for(acceptor_.native_handle(), POLLIN));
    tcp::socket socket(shared_context());
    tcp::endpoint peer;
    ErrorCode code;
    acceptor_.accept(socket, peer, code);
    if (code) return network_error("cannot accept", code);
    close_on_exec(socket.native_handle());
    return Accepted{std::make_unique<Socket>(std::move(socket)), address_of(peer)};
  }

 private:
  tcp::acceptor acceptor_;
  const tcp::endpoint bound_;
};

// Gives the first connection that succeeds. The next attempt starts when the others have failed, or are slow.
Result<std::unique_ptr<Stream>> connect_to_any(const std::vector<tcp::endpoint>& endpoints, const Deadline& deadline) {
  asio::io_context loop(1);
  std::list<tcp::socket> attempts;
  std::size_t failures = 0;
  ErrorCode failure = asio::error::host_not_found;
  tcp::socket connected(shared_context());
  for (auto next_start = Clock::now(); !connected.is_open();) {
    TRY(deadline.check());
    if (failures == endpoints.size()) return Error{ErrorKind::network, failure.message()};
    if (attempts.size() < endpoints.size() && (failures == attempts.size() || Clock::now() >= next_start)) {
      const tcp::endpoint& endpoint = endpoints[attempts.size()];
      tcp::socket& attempt = attempts.emplace_back(loop);
      attempt.async_connect(endpoint, [&, endpoint](ErrorCode code) {
        if (!code) connected.assign(endpoint.protocol(), attempt.release());
        if (code) std::tie(failure, failures) = std::pair(code, failures + 1);
      });
      close_on_exec(attempt.native_handle());
      next_start = Clock::now() + kAttemptDelay;
    }
    loop.restart();
    loop.run_one_for(kCheckInterval);
  }
  return std::make_unique<Socket>(std::move(connected));
}

Result<std::vector<tcp::endpoint>> resolve(const Address& address) {
  ErrorCode code;
  tcp::resolver resolver(shared_context());
  const auto found = resolver.resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service, code);
  if (code) return network_error(fmt::format("cannot resolve '{}'", address.host), code);
  return std::vector<tcp::endpoint>(found.begin(), found.end());
}

}  // namespace

asio::io_context& shared_context() {
  static auto* const context = new asio::io_context;
  return *context;
}

struct Connector::Lookup {
  Signal done;
  Result<std::vector<tcp::endpoint>> endpoints = Error{};
};

// Nothing can stop the system's resolver, and Asio's own thread for it is joined at the end. So a look-up gets a thread
// that callers can leave behind. They share one that is running, so that a dead name server costs only one thread.
std::shared_ptr<Connector::Lookup> Connector::start_lookup() {
  const std::lock_guard lock(mutex_);
  if (auto running = lookup_.lock(); running && !running->done.raised()) return running;
  auto lookup = std::make_shared<Lookup>();
  std::thread([lookup, address = address_] {
    lookup->endpoints = resolve(address);
    lookup->done.raise();
  }).detach();
  lookup_ = lookup;
  return lookup;
}

Result<std::unique_ptr<Stream>> Connector::connect(const Deadline& deadline) {
  const auto attempt = [&]() -> Result<std::unique_ptr<Stream>> {
    ErrorCode not_numeric;
    const auto numeric = asio::ip::make_address(address_.host, not_numeric);
    if (!not_numeric) return connect_to_any({{numeric, address_.port}}, deadline.within(deadline.patience));
    const auto lookup = start_lookup();
    while (!lookup->done.raised()) {
      const auto waited = deadline.wait_for(lookup->done.fd(), POLLIN);
      if (!waited) return fail(waited.error().kind, "while its name was looked up, {}", waited.error().message);
    }
    if (!lookup->endpoints) return lookup->endpoints.error();
    return connect_to_any(*lookup->endpoints, deadline.within(deadline.patience));
  };
  const auto failed = [&](ErrorKind kind, std::string_view reason) {
    return fail(kind, "cannot connect to {}: {}", address_.to_string(), reason);
  };
  try {
    auto stream = attempt();
    if (!stream) return failed(stream.error().kind, stream.error().message);
    return stream;
  } catch (const std::runtime_error& error) {
    // There was no descriptor or no thread to spare.
    return failed(ErrorKind::network, error.what());
  }
}

Result<std::unique_ptr<Listener>> Listener::open(const Address& address) try {
  return std::make_unique<Acceptor>(TRY(resolve(address)).at(0));
} catch (const boost::system::system_error& error) {
  return network_error("cannot listen on " + address.to_string(), error.code());
}

}  // namespace objwire::http
