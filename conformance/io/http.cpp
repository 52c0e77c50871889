#include "io/http.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <boost/beast/http/status.hpp>

#include "io/http_parser.hpp"

namespace objwire::io {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;

constexpr std::size_t read_size = 256 << 10;

}  // namespace

void HttpConnection::await(short events, Deadline deadline) {
  // Time is checked first, or a peer that never stops sending would never be late.
  while (true) {
    if (Clock::now() >= deadline && extension_) deadline = extension_();
    if (Clock::now() >= deadline)
      throw TimedOut(events == POLLIN ? "nothing came in time" : "the peer did not read in time");
    if (events == POLLIN ? socket_.readable(deadline) : wait_for_fd(socket_.descriptor(), events, deadline)) return;
  }
}

void HttpConnection::send_bytes(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const auto sent = socket_.try_send(bytes);
    sent ? bytes.remove_prefix(*sent) : await(POLLOUT, deadline);
  }
}

void HttpConnection::send_message(std::string text, const trace::Headers& headers, const trace::Content& body,
                                  bool needs_length, bool send_body, Deadline deadline) {
  const bool chunked = headers.has("transfer-encoding");
  for (const auto& [name, value] : headers.fields) text += name + ": " + value + "\r\n";
  if (needs_length && !chunked && !headers.has("content-length")) {
    text += fmt::format("Content-Length: {}\r\n", body.size());
  }
  text += "\r\n";
  if (send_body) {
    body.each_block([&](std::string_view block) {
      if (chunked) text += fmt::format("{:x}\r\n", block.size());
      text.append(block).append(chunked ? "\r\n" : "");
      send_bytes(text, deadline);
      text.clear();
    });
    if (chunked) text += "0\r\n\r\n";
  }
  send_bytes(text, deadline);
}

// Returns false if the stream ends before the message starts.
template <class Parser>
bool HttpConnection::feed(Parser& parser, Deadline deadline, bool head_only) {
  while (head_only ? !parser.is_header_done() : !parser.is_done()) {
    error_code error = http::error::need_more;
    if (!pending_.empty()) {
      error = {};
      pending_.erase(0, parser.put(boost::asio::const_buffer(pending_.data(), pending_.size()), error));
    }
    if (error == http::error::need_more) {
      if (pending_.size() > largest_head) throw Error("a line of the HTTP message is too long");
      const std::size_t kept = pending_.size();
      pending_.resize(kept + (head_only ? 4096 : read_size));
      std::optional<std::size_t> received;
      while (!received) {
        await(POLLIN, deadline);
        received = socket_.try_receive(std::span(pending_).subspan(kept));
      }
      pending_.resize(kept + *received);
      if (*received > 0) continue;
      if (!parser.got_some()) return false;
      parser.put_eof(error);
      if (error) throw Error("the connection closed in the middle of a message");
    }
    if (parser.footprint > body_limit_)
      throw Error(fmt::format("it went on for over {} bytes, which is far more than was asked for", body_limit_));
    if (error) throw Error("the peer does not speak HTTP/1.1: " + error.message());
  }
  return true;
}

void HttpConnection::send(const trace::Request& request, Deadline deadline) {
  const bool needs_length = !request.body.empty() || request.method == "PUT" || request.method == "POST";
  send_message(fmt::format("{} {} HTTP/1.1\r\n", request.method, request.target), request.headers, request.body,
               needs_length, true, deadline);
}

void HttpConnection::send(const trace::Response& response, bool to_head, Deadline deadline) {
  const bool bodiless = response.status == 204 || response.status == 304;
  const std::string reason = http::obsolete_reason(http::int_to_status(response.status));
  send_message(fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason), response.headers, response.body, !bodiless,
               !bodiless && !to_head, deadline);
}

std::optional<trace::Request> HttpConnection::read_request(Deadline deadline,
                                                           const std::function<void(const trace::Request&)>& on_head) {
  MessageParser<true> parser;
  if (!feed(parser, deadline, true)) return std::nullopt;
  if (on_head) on_head(parser.message);
  if (trace::lower(parser.message.headers.get("expect").value_or("")) == "100-continue") {
    socket_.send("HTTP/1.1 100 Continue\r\n\r\n", deadline);
  }
  feed(parser, deadline, false);
  reusable_ = parser.keep_alive();
  return std::move(parser.message);
}

trace::Response HttpConnection::read_response(bool to_head, Deadline deadline,
                                              const std::function<bool(const trace::Response&)>& on_head) {
  reusable_ = false;
  while (true) {
    MessageParser<false> parser;
    parser.skip(to_head);
    if (!feed(parser, deadline, true)) throw Error("the connection closed without a response");
    if (parser.message.status / 100 == 1) continue;
    if (on_head && !on_head(parser.message)) return std::move(parser.message);
    try {
      feed(parser, deadline, false);
    } catch (const Error& error) {
      throw CutShort(error, parser.message);
    }
    reusable_ = parser.keep_alive();
    return std::move(parser.message);
  }
}

std::pair<trace::Response, std::size_t> HttpConnection::read_response_into(std::span<char> space, Deadline deadline) {
  reusable_ = false;
  while (Clock::now() < deadline) {
    MessageParser<false> parser;
    if (!feed(parser, deadline, true)) throw Error("the connection closed without a response");
    if (parser.message.status / 100 == 1) continue;
    const auto fits = [&](std::uint64_t length) { return parser.message.ok() && length <= space.size(); };
    std::size_t count = 0;
    if (const auto length = parser.content_length(); length && !parser.is_done() && fits(*length)) {
      count = pending_.copy(space.data(), *length);
      pending_.erase(0, count);
      while (count < *length) {
        const std::size_t received = socket_.receive(space.subspan(count, *length - count), deadline);
        if (received == 0) throw Error("the connection closed in the middle of a message");
        count += received;
      }
    } else if (feed(parser, deadline, false); fits(parser.message.body.size())) {
      count = parser.message.body.size();
      std::exchange(parser.message.body, {}).copy_to(space.data());
    }
    reusable_ = parser.keep_alive();
    return {std::move(parser.message), count};
  }
  throw TimedOut("nothing came in time");
}

trace::Response HttpConnection::round_trip(const trace::Request& request, Deadline deadline,
                                           const std::function<bool(const trace::Response&)>& on_head) {
  try {
    send(request, deadline);
  } catch (const Error&) {
    if (!socket_.readable(Clock::now())) throw;
  }
  return read_response(request.method == "HEAD", deadline, on_head);
}

trace::Response fetch(const Address& server, const trace::Request& request, Deadline deadline) {
  HttpConnection connection(Socket::connect(server, deadline));
  connection.limit_bodies(16 << 20);
  return connection.round_trip(request, deadline);
}

}  // namespace objwire::io
