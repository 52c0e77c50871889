// An HTTP server with a thread for each connection, on libmicrohttpd.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "base/message.hpp"
#include "http/log.hpp"
#include "http/watchdog.hpp"

struct MHD_Daemon;

namespace b::http {

/// A listening TCP socket.
class Socket {
 public:
  /// `address` is HOST:PORT, [IPV6]:PORT, or :PORT for loopback. Port 0 picks a free one.
  explicit Socket(std::string_view address);
  Socket(const Socket&) = delete;
  ~Socket();

  int descriptor() const { return descriptor_; }
  const std::string& host() const { return host_; }
  const std::string& port() const { return port_; }

 private:
  int descriptor_ = -1;
  std::string host_;
  std::string port_;
};

struct ListenOptions {
  /// A certificate chain and its key, as PEM. Empty for plain HTTP.
  std::string tls_certificate;
  std::string tls_key;
  /// One more takes the place of the slowest client.
  unsigned max_connections = 1024;
  /// A client's time for a request's head, from the connection's start or the last response, and for each
  /// Watch::stride bytes of a body in either direction.
  Clock::duration patience = std::chrono::seconds(20);
  /// For every request, and for those that end in a server error or with no complete answer.
  LogSink access_log;
  LogSink error_log;
};

/// On a thread that runs a handler, a flag that is raised when the client has left. It lasts as long as the request's
/// exchange and response do. Null on any other thread.
const std::atomic<bool>* client_has_left();
/// Returns `work` in a form for another thread, in which client_has_left() gives what it gives on this one. That thread
/// has to end before the request does.
std::function<void()> for_this_client(std::function<void()> work);

class Listener {
 public:
  /// Makes the response for what a handler or its exchange threw.
  using ErrorPage = std::function<Response(const std::exception&)>;

  Listener(const Socket& socket, Handler& handler, ErrorPage error_page, ListenOptions options = {});
  /// Stops accepting, and gives the requests under way 30 seconds to end.
  ~Listener();

 private:
  struct Call;

  Handler& handler_;
  ErrorPage error_page_;
  ListenOptions options_;
  Watchdog watchdog_{options_.patience, options_.max_connections};
  std::mutex mutex_;
  std::condition_variable idle_;
  size_t calls_ = 0;
  bool stopping_ = false;
  MHD_Daemon* daemon_;
};

}  // namespace b::http
