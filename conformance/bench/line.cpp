#include "bench/line.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>

#include "wire/s3.hpp"
#include "wire/text.hpp"

namespace objwire::bench {
namespace {

std::string crc32c(std::span<char> bytes) {
  const std::uint32_t crc =
      ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), ~0U);
  std::string raw;
  for (const int shift : {24, 16, 8, 0}) raw += static_cast<char>(crc >> shift);
  return wire::base64(raw);
}

}  // namespace

void require_success(Operation operation, const trace::Response& response) {
  if (response.ok()) return;
  throw io::Error(
      fmt::format("a {} got {}", operation == Operation::put ? "PUT" : "GET", wire::describe_status(response)));
}

void require_whole(const Call& call, std::uint64_t count) {
  if (count != call.buffer.size())
    throw io::Error(fmt::format("a GET delivered {} bytes, expected {}", count, call.buffer.size()));
}

trace::Request Line::request_for(const Call& call) const {
  const bool put = call.operation == Operation::put;
  trace::Request request{put ? "PUT" : "GET", wire::make_target(site_.lab.bucket, call.key)};
  if (put) request.headers.add("x-amz-checksum-crc32c", crc32c(call.buffer));
  if (call.operation == Operation::range)
    request.headers.add("Range", fmt::format("bytes={}-{}", call.offset, call.offset + call.buffer.size() - 1));
  return request;
}

Line::Answer Line::send(trace::Request request, std::span<char> buffer, bool with_body) {
  run::Lab& lab = site_.lab;
  const io::Deadline deadline = io::after(site_.patience(buffer.size()));
  // A server may close an idle connection.
  if (!connection_ || !connection_->reusable() || connection_->socket().peer_closed())
    connection_.emplace(io::Socket::connect(*lab.endpoint, deadline));
  request = lab.outgoing(std::move(request));
  if (with_body) request.headers.add("Content-Length", std::to_string(buffer.size()));
  try {
    connection_->send(request, deadline);
    if (with_body) connection_->socket().send({buffer.data(), buffer.size()}, deadline);
    auto [response, count] =
        connection_->read_response_into(request.method == "GET" ? buffer : buffer.first(0), deadline);
    return {lab.binding->read_response(std::move(response)), count};
  } catch (const io::Error&) {
    connection_.reset();
    throw;
  }
}

void Line::carry(const Call& call) {
  const bool put = call.operation == Operation::put;
  const Answer answer = send(request_for(call), call.buffer, put);
  require_success(call.operation, answer.response);
  if (!put) require_whole(call, answer.in_band + answer.response.body.size());
}

void Line::store(const std::string& key, std::string_view payload) {
  // A PUT only reads its buffer.
  carry({Operation::put, key, {const_cast<char*>(payload.data()), payload.size()}});
}

void Line::remove(const std::string& key) {
  const Answer answer = send({"DELETE", wire::make_target(site_.lab.bucket, key)}, {}, false);
  if (!answer.response.ok()) throw io::Error("a DELETE got " + wire::describe_status(answer.response));
}

}  // namespace objwire::bench
