// HTTP/1.1 on one stream, for either role.
#pragma once

#include <memory>

#include "http/parser.hpp"
#include "http/stream.hpp"

namespace objwire::http {

/// Used by one thread at a time. After an error it can still send, but not receive.
class Connection {
 public:
  explicit Connection(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  /// The caller sets Content-Length, and may send more of the body with send_body().
  Result<void> send(const RequestHead& head, std::string_view body, const Deadline& deadline);
  Result<void> send(const ResponseHead& head, std::string_view body, const Deadline& deadline);
  Result<void> send_body(Bytes bytes, const Deadline& deadline) { return stream_->write(bytes, deadline); }

  Result<RequestHead> receive_request(const Deadline& deadline);
  /// Skips interim responses.
  Result<ResponseHead> receive_response(bool to_head, const Deadline& deadline);

  /// The next bytes of the received message's body; 0 at its end. `to` is not empty.
  Result<std::size_t> read_body(MutableBytes to, const Deadline& deadline);
  /// The rest of the body. More than `limit` bytes is a protocol error.
  Result<std::string> read_text(std::size_t limit, const Deadline& deadline);
  /// The length of the received body, if its head gave one.
  std::optional<std::uint64_t> body_length() const { return body_length_; }

  /// Whether the head said where the body ends, by a length or by chunks.
  bool body_is_framed() const { return parser_->message.content_length || parser_->message.chunked; }

  /// Whether the received message has ended, and another may follow.
  bool reusable() const;
  /// Makes it not reusable, as when a message was only partly sent.
  void abandon() { parser_->message.keep_alive = false; }
  /// Whether the peer has sent something unread, or closed.
  bool has_input() { return !input_.empty() || stream_->readable(); }
  /// Closes without a reset, which could destroy an answer that the peer has not read yet.
  void close_gently(const Deadline& deadline);

 private:
  Result<void> send_head(std::string start, const Headers& headers, std::string_view body, const Deadline& deadline);
  Result<void> receive_head(Parser::Expect expect, const Deadline& deadline);
  Result<void> advance_parser(const Deadline& deadline);

  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Parser> parser_;
  std::string input_;
  std::optional<std::uint64_t> body_length_;
  std::uint64_t body_read_ = 0;
};

}  // namespace objwire::http
