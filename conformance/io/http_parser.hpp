// Beast's parser, filling in our messages. It is slow to compile, so only io/'s own sources include this.
#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include "io/http.hpp"
#include "trace/message.hpp"

namespace objwire::io {

inline constexpr std::uint32_t largest_head = 256 << 10;

// Beast's own containers would reorder the fields.
template <bool IsRequest>
class MessageParser final : public boost::beast::http::basic_parser<IsRequest> {
 public:
  MessageParser() {
    this->header_limit(largest_head);
    this->body_limit(largest_body);
  }
  std::conditional_t<IsRequest, trace::Request, trace::Response> message;
  std::uint64_t kept = UINT64_MAX;  // The rest of a body is only counted.
  std::uint64_t dropped = 0;
  std::uint64_t footprint = 0;  // Roughly the memory that the body takes.

 private:
  // Each piece of a body costs about this much to keep, however short it is.
  static constexpr std::uint64_t least_footprint = 128;

  using error_code = boost::beast::error_code;
  using string_view = boost::beast::string_view;

  void on_request_impl(boost::beast::http::verb, string_view method, string_view target, int, error_code&) override {
    if constexpr (IsRequest) {
      message.method = method;
      message.target = target;
    }
  }
  void on_response_impl([[maybe_unused]] int status, string_view, int, error_code&) override {
    if constexpr (!IsRequest) message.status = status;
  }
  void on_field_impl(boost::beast::http::field, string_view name, string_view value, error_code&) override {
    message.headers.add(name, value);
  }
  std::size_t on_body_impl(string_view bytes, error_code&) override {
    const std::size_t taken = std::min<std::uint64_t>(bytes.size(), kept - message.body.size());
    if (taken > 0) message.body.append(trace::Content(std::string(bytes.substr(0, taken))));
    footprint += std::max<std::uint64_t>(taken, least_footprint);
    dropped += bytes.size() - taken;
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, string_view bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, string_view, error_code&) override {}
  void on_finish_impl(error_code&) override {}
};

}  // namespace objwire::io
