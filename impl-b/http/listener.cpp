#include "http/listener.hpp"

#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"

namespace b::http {
namespace {

constexpr size_t max_head_bytes = 32 << 10;
constexpr size_t max_head_fields = 256;
constexpr size_t connection_bytes = 128 << 10;
constexpr uint64_t max_discarded_bytes = 64 << 20;
constexpr std::chrono::seconds grace{30};

thread_local const Watch* current_watch = nullptr;  // Each connection has a thread of its own.

std::string client_of(MHD_Connection* connection) {
  const sockaddr* address = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  const socklen_t size = address->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

MHD_Result collect_header(void* headers, MHD_ValueKind, const char* name, const char* value) {
  static_cast<Headers*>(headers)->add(name, trim(value ? value : ""));
  return MHD_YES;
}

Watch& watch_of(MHD_Connection* connection) {
  return *static_cast<Watch*>(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
}

void on_connection(void* data, MHD_Connection* connection, void** watch, MHD_ConnectionNotificationCode event) {
  auto& watchdog = *static_cast<Watchdog*>(data);
  const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  if (event == MHD_CONNECTION_NOTIFY_CLOSED) return watchdog.remove(socket);
  *watch = &watchdog.add(socket);
  // With megabytes waiting in the kernel, a slow reader would look like one that has stopped.
  const int unsent_bytes = 256 << 10;
  setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes, sizeof unsent_bytes);
}

/// A response's body.
struct Outgoing {
  std::unique_ptr<Source> body;
  Watch& watch;
  LogEntry& entry;

  static ssize_t read(void* data, uint64_t, char* into, size_t room) try {
    auto& [source, client, logged] = *static_cast<Outgoing*>(data);
    size_t count = 0;
    {
      const Watch::Pause pause(client);
      count = source->read({into, room});
    }
    client.count(count);
    logged.bytes_out += count;
    return count > 0 ? static_cast<ssize_t>(count) : MHD_CONTENT_READER_END_OF_STREAM;
  } catch (const std::exception& error) {
    static_cast<Outgoing*>(data)->entry.note = error.what();
    return MHD_CONTENT_READER_END_WITH_ERROR;  // The connection closes, so the client sees that the body is short.
  }
};

MHD_Result send(MHD_Connection* connection, Response response, LogEntry& entry) {
  if (!response.headers.has(request_id_header)) response.headers.add(request_id_header, random_name());
  entry.status = response.status;
  entry.rdma_bytes = response.headers.get("x-amz-rdma-bytes-transferred").value_or("");
  entry.request_id = *response.headers.get(request_id_header);
  entry.note = response.note;
  const uint64_t length = response.status == 204 ? 0 : response.length.value_or(MHD_SIZE_UNKNOWN);
  std::unique_ptr<Outgoing> outgoing(new Outgoing{std::move(response.body), watch_of(connection), entry});
  outgoing->watch.restart();
  MHD_Response* out =
      MHD_create_response_from_callback(length, std::clamp<uint64_t>(length, 1, connection_bytes), Outgoing::read,
                                        outgoing.get(), [](void* data) { delete static_cast<Outgoing*>(data); });
  if (!out) return MHD_NO;
  static_cast<void>(outgoing.release());
  // libmicrohttpd drops a header with an empty value. HTTP reads a space as the same.
  for (const auto& [name, value] : response.headers.fields)
    MHD_add_response_header(out, name.c_str(), value.empty() ? " " : value.c_str());
  const MHD_Result result = MHD_queue_response(connection, response.status, out);
  MHD_destroy_response(out);
  return result;
}

}  // namespace

const std::atomic<bool>* client_has_left() { return current_watch ? &current_watch->closed : nullptr; }

std::function<void()> for_this_client(std::function<void()> work) {
  return [watch = current_watch, work = std::move(work)] {
    current_watch = watch;
    work();
  };
}

Socket::Socket(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == address.npos || parse_number(address.substr(colon + 1)).value_or(UINT64_MAX) > UINT16_MAX) {
    throw Failure(fmt::format("expected HOST:PORT to listen on, but got '{}'", address));
  }
  host_ = colon == 0 ? "127.0.0.1" : address.substr(0, colon);
  port_ = address.substr(colon + 1);
  const std::string name = host_.starts_with('[') ? host_.substr(1, host_.size() - 2) : host_;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), port_.c_str(), &hints, &found)) {
    throw Failure(fmt::format("cannot listen on {}: {}", address, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  descriptor_ = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (descriptor_ < 0 || setsockopt(descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(descriptor_, found->ai_addr, found->ai_addrlen) != 0 || listen(descriptor_, SOMAXCONN) != 0 ||
      getsockname(descriptor_, found->ai_addr, &found->ai_addrlen) != 0) {
    const int error = errno;
    close(descriptor_);
    throw Failure(fmt::format("cannot listen on {}: {}", address, std::generic_category().message(error)));
  }
  std::array<char, NI_MAXSERV> bound{};
  getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, bound.data(), bound.size(), NI_NUMERICSERV);
  port_ = bound.data();
}

Socket::~Socket() { close(descriptor_); }

/// One request. libmicrohttpd calls on_request for its head, for each piece of its body, and for its end.
struct Listener::Call {
  Listener& listener;
  Watch& watch;
  LogEntry entry;
  bool begun = false;
  std::unique_ptr<Exchange> exchange;
  std::optional<Response> answer;
  uint64_t discarded = 0;

  template <typename Step>
  void attempt(Step step) {
    const Watch::Pause pause(watch);
    try {
      step();
    } catch (const std::exception& error) {
      exchange.reset();
      answer = listener.error_page_(error);
    }
  }

  void begin(Request request) {
    if (const std::lock_guard lock(listener.mutex_); listener.stopping_) {
      throw S3Error(503, "ServiceUnavailable", "The server is stopping.");
    }
    size_t head_bytes = entry.target.size();
    for (const auto& [name, value] : request.headers.fields) head_bytes += name.size() + value.size();
    if (head_bytes > max_head_bytes || request.headers.fields.size() > max_head_fields)
      throw S3Error(400, "RequestHeaderSectionTooLarge", "A request's head has at most 32 KiB, in 256 fields.");
    for (const auto& [name, value] : request.headers.fields) {
      if (!is_header(name, value)) throw S3Error(400, "InvalidArgument", "A header has a character that it may not.");
    }
    if (!request.parse_target(entry.target)) throw S3Error(400, "InvalidURI", "The path or the query cannot be read.");
    request.length = parse_number(request.headers.get("content-length").value_or("0"));
    if (!request.length) throw S3Error(400, "InvalidArgument", "Content-Length is not one number.");
    if (request.headers.has("transfer-encoding")) request.length.reset();
    exchange = listener.handler_.begin(std::move(request));
    watch.serving = true;
  }

  void log(bool answered) {
    const bool failed = entry.status >= 500 && entry.status != 501;
    if (watch.closed && (failed || !answered)) entry.note = "The client left, or was too slow. " + entry.note;
    if (!answered && entry.note.empty()) entry.note = "The connection closed early.";
    const ListenOptions& options = listener.options_;
    if (options.access_log) options.access_log(entry.line());
    if (options.error_log && (failed || !answered)) options.error_log(entry.line());
  }

  static void* on_target(void* data, const char* target, MHD_Connection* connection) {
    auto& listener = *static_cast<Listener*>(data);
    const std::lock_guard lock(listener.mutex_);
    ++listener.calls_;
    current_watch = &watch_of(connection);
    return new Call{listener, watch_of(connection), {.client = client_of(connection), .target = target}};
  }

  static MHD_Result on_request(void*, MHD_Connection* connection, const char*, const char* method, const char*,
                               const char* bytes, size_t* count, void** state) {
    auto& call = *static_cast<Call*>(*state);
    if (!std::exchange(call.begun, true)) {
      call.entry.method = method;
      Request request{.method = method};
      MHD_get_connection_values(connection, MHD_HEADER_KIND, collect_header, &request.headers);
      // An answer that is sent now ends the connection, and a client that is still sending may miss it.
      const bool skip_body =
          request.headers.has("expect") ||
          parse_number(request.headers.get("content-length").value_or("0")).value_or(UINT64_MAX) > max_discarded_bytes;
      call.watch.restart();
      call.attempt([&] { call.begin(std::move(request)); });
      return call.answer && skip_body ? send(connection, std::move(*call.answer), call.entry) : MHD_YES;
    }
    if (const size_t size = std::exchange(*count, 0); size > 0) {
      call.entry.bytes_in += size;
      // An early answer cannot be sent until the body has gone by. That earns the client no more time.
      if (call.answer) return (call.discarded += size) <= max_discarded_bytes ? MHD_YES : MHD_NO;
      call.watch.count(size);
      call.attempt([&] {
        if (!call.exchange->write({bytes, size})) call.answer = call.exchange->finish();
      });
      return MHD_YES;
    }
    if (!call.answer) call.attempt([&] { call.answer = call.exchange->finish(); });
    call.exchange.reset();
    return send(connection, std::move(*call.answer), call.entry);
  }

  static void on_end(void* data, MHD_Connection*, void** state, MHD_RequestTerminationCode how) {
    if (!*state) return;
    auto* call = static_cast<Call*>(std::exchange(*state, nullptr));
    call->log(how == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    call->watch.serving = false;
    call->watch.restart();
    delete call;
    auto& listener = *static_cast<Listener*>(data);
    const std::lock_guard lock(listener.mutex_);
    if (--listener.calls_ == 0) listener.idle_.notify_all();
  }
};

Listener::Listener(const Socket& socket, Handler& handler, ErrorPage error_page, ListenOptions options)
    : handler_(handler), error_page_(std::move(error_page)), options_(std::move(options)) {
  const bool tls = !options_.tls_certificate.empty();
  std::string versions = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";
  std::array<MHD_OptionItem, 4> tls_options{};  // Zeros end the list.
  if (tls) {
    tls_options = {{{MHD_OPTION_HTTPS_MEM_CERT, 0, options_.tls_certificate.data()},
                    {MHD_OPTION_HTTPS_MEM_KEY, 0, options_.tls_key.data()},
                    {MHD_OPTION_HTTPS_PRIORITIES, 0, versions.data()}}};
  }
  // The watchdog keeps the real limit. This one leaves room for connections that it has cut off, until they end.
  const unsigned hard_limit = 2 * options_.max_connections + 64;
  const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
  daemon_ =
      MHD_start_daemon(flags | (tls ? MHD_USE_TLS : MHD_NO_FLAG), 0, nullptr, nullptr, Call::on_request, nullptr,  //
                       MHD_OPTION_LISTEN_SOCKET, socket.descriptor(),                                              //
                       MHD_OPTION_NOTIFY_CONNECTION, on_connection, &watchdog_,                                    //
                       MHD_OPTION_URI_LOG_CALLBACK, Call::on_target, this,                                         //
                       MHD_OPTION_NOTIFY_COMPLETED, Call::on_end, this,                                            //
                       MHD_OPTION_CONNECTION_LIMIT, hard_limit,                                                    //
                       MHD_OPTION_CONNECTION_MEMORY_LIMIT, connection_bytes,                                       //
                       MHD_OPTION_ARRAY, tls_options.data(), MHD_OPTION_END);
  if (!daemon_)
    throw Failure(tls ? "expected a PEM certificate and its own key, with no passphrase"
                      : "libmicrohttpd did not start");
}

Listener::~Listener() {
  // Shutting the socket down refuses new connections, which would otherwise wait in its backlog.
  shutdown(MHD_quiesce_daemon(daemon_), SHUT_RDWR);
  std::unique_lock lock(mutex_);
  stopping_ = true;
  idle_.wait_for(lock, grace, [&] { return calls_ == 0; });
  lock.unlock();
  MHD_stop_daemon(daemon_);
}

}  // namespace b::http
