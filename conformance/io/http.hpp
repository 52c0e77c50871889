// HTTP/1.1 on one connection. Messages go out exactly as given, so that a peer can be sent odd ones.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "io/socket.hpp"
#include "trace/message.hpp"

namespace objwire::io {

inline constexpr std::uint64_t largest_body = 5ULL << 30;

/// A response whose head arrived, but not all of its body.
struct CutShort : Error {
  CutShort(const Error& cause, trace::Response head)
      : Error(cause.what()), partial(std::move(head)), timed_out(dynamic_cast<const TimedOut*>(&cause) != nullptr) {}
  trace::Response partial;
  bool timed_out;
};

class HttpConnection {
 public:
  explicit HttpConnection(Socket socket) : socket_(std::move(socket)) {}

  /// A body gets a Content-Length unless the headers already frame it; with Transfer-Encoding it is sent in chunks.
  void send(const trace::Request& request, Deadline deadline);
  void send(const trace::Response& response, bool to_head, Deadline deadline);

  /// Nothing if the peer closes between requests. `on_head` sees the request before its body is read.
  std::optional<trace::Request> read_request(Deadline deadline,
                                             const std::function<void(const trace::Request&)>& on_head = {});
  /// Skips 1xx responses. `on_head` runs once the final response's head is whole, and may return false if no body
  /// should be awaited.
  trace::Response read_response(bool to_head, Deadline deadline,
                                const std::function<bool(const trace::Response&)>& on_head = {});
  /// The same, but a 2xx response's body goes straight into `space` if it fits. Returns how much went there.
  std::pair<trace::Response, std::size_t> read_response_into(std::span<char> space, Deadline deadline);

  /// Sends a request and reads its response, also one that came before the whole body was sent.
  trace::Response round_trip(const trace::Request& request, Deadline deadline,
                             const std::function<bool(const trace::Response&)>& on_head = {});

  /// From now on a longer body is an error. The default is the most that S3 takes in one request.
  void limit_bodies(std::uint64_t bytes) { body_limit_ = bytes; }
  /// From now on a wait that runs out asks `extension` for another deadline, and goes on if that is still to come.
  void extend_waits(std::function<Deadline()> extension) { extension_ = std::move(extension); }

  /// Whether the last message allows another on this connection.
  bool reusable() const { return reusable_; }
  Socket& socket() { return socket_; }

 private:
  template <class Parser>
  bool feed(Parser& parser, Deadline deadline, bool head_only);
  /// Throws TimedOut unless the socket is ready before the deadline, as that is extended.
  void await(short events, Deadline deadline);
  void send_bytes(std::string_view bytes, Deadline deadline);
  void send_message(std::string text, const trace::Headers& headers, const trace::Content& body, bool needs_length,
                    bool send_body, Deadline deadline);

  Socket socket_;
  std::string pending_;
  bool reusable_ = true;
  std::uint64_t body_limit_ = largest_body;
  std::function<Deadline()> extension_;
};

/// One request on a connection of its own, for a response of at most 16 MiB.
trace::Response fetch(const Address& server, const trace::Request& request, Deadline deadline);

}  // namespace objwire::io
