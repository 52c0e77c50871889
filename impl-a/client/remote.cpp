#include "client/remote.hpp"

#include "base/digest.hpp"
#include "memory/access.hpp"
#include "protocol/names.hpp"
#include "protocol/sigv4.hpp"
#include "protocol/xml.hpp"

namespace objwire::client {
namespace {

constexpr std::chrono::seconds kMaxIdle{15};
constexpr std::uint64_t kServerBytesPerSecond = 8 * kMiB;
// A body that trickles slower than this ends its request, however steadily it comes (ERR-5).
constexpr std::uint64_t kLeastBytesPerSecond = 64 * kKiB;
constexpr std::size_t kMaxErrorSize = 64 * kKiB;

}  // namespace

Response::~Response() {
  if (connection_ && connection_->reusable()) remote_->keep(std::move(connection_));
}

Result<std::string> Response::read_text(std::size_t limit) {
  if (body_length() > limit) return fail(ErrorKind::protocol, "the response's body is longer than {} bytes", limit);
  return connection_->read_text(limit, deadline_);
}

Result<void> Response::expect_end() {
  std::byte extra{};
  if (TRY(read({&extra, 1})) != 0) return fail(ErrorKind::protocol, "the response's body is too long");
  return {};
}

Error Response::error() {
  const auto body = read_text(kMaxErrorSize);
  return protocol::error_in(head.status, body ? *body : "");
}

Result<std::unique_ptr<Remote>> Remote::create(const ClientConfig& config) {
  http::Endpoint endpoint = TRY(http::Endpoint::parse(config.endpoint));
  auto self = std::make_unique<Remote>(config, std::move(endpoint));
  if (self->endpoint_.tls) self->tls_ = TRY(http::TlsContext::for_client(config.ca_file));
  return self;
}

void Remote::keep(std::unique_ptr<http::Connection> connection) {
  const std::lock_guard lock(mutex_);
  if (idle_.size() < config_.max_calls) idle_.push_back({std::move(connection), Clock::now()});
}

Result<std::unique_ptr<http::Connection>> Remote::connection(const Deadline& deadline) {
  for (const std::lock_guard lock(mutex_); !idle_.empty();) {
    Idle idle = std::move(idle_.back());
    idle_.pop_back();
    if (Clock::now() < idle.since + kMaxIdle && !idle.connection->has_input()) return std::move(idle.connection);
  }
  auto stream = TRY(connector_.connect(deadline));
  if (tls_) stream = TRY(tls_->wrap(std::move(stream), endpoint_.address.host));
  return std::make_unique<http::Connection>(std::move(stream));
}

Result<Response> Remote::send(const Request& request, const Credentials& credentials, const Deadline& deadline) {
  Deadline bound = deadline.within(2 * config_.timeout + std::chrono::seconds(request.work / kLeastBytesPerSecond));
  bound.patience = config_.timeout;
  Headers headers = request.headers;
  headers.emplace_back("host", endpoint_.host_header);
  const std::string hash = request.body.empty() ? protocol::kUnsignedPayload : sha256_hex(request.body);
  RequestHead head = protocol::sign(request.method, request.target, std::move(headers), hash, credentials,
                                    config_.region, wall_time());
  if (!find_header(head.headers, "user-agent")) head.headers.emplace_back("user-agent", protocol::kAgent);
  if (request.method == "PUT" || request.method == "POST") {
    head.headers.emplace_back("content-length", std::to_string(request.body.size() + request.payload.size));
  }
  for (const auto& [name, value] : head.headers) {
    if (!is_valid_header(name, value)) {
      return fail(ErrorKind::invalid_argument, "a header or credential has a character that HTTP does not allow");
    }
  }

  auto link = TRY(connection(bound));
  TRY(link->send(head, request.body, bound));
  const auto sent = memory::read(request.payload, [&](Bytes piece) { return link->send_body(piece, bound); });
  // A server may refuse a request without reading its body.
  if (!sent && !link->has_input()) return sent.error();
  Deadline answer = bound;
  answer.patience += std::chrono::seconds(request.work / kServerBytesPerSecond);
  auto received = link->receive_response(request.method == "HEAD", answer);
  if (!sent && (!received || received->successful())) return sent.error();
  if (!received) return received.error();
  if (!sent) link->abandon();
  return Response(*this, std::move(link), std::move(*received), answer);
}

}  // namespace objwire::client
