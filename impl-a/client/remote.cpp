#include "client/remote.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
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
constexpr std::size_t kMaxHosts = 64;
constexpr std::size_t kMaxErrorSize = 64 * kKiB;

}  // namespace

Response::~Response() {
  if (connection_ && connection_->reusable()) host_->keep(std::move(connection_));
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

void Host::keep(std::unique_ptr<http::Connection> connection) {
  const std::lock_guard lock(mutex_);
  if (idle_.size() < most_idle_) idle_.push_back({std::move(connection), Clock::now()});
}

Result<std::unique_ptr<http::Connection>> Host::connection(const Deadline& deadline) {
  for (const std::lock_guard lock(mutex_); !idle_.empty();) {
    Idle idle = std::move(idle_.back());
    idle_.pop_back();
    if (Clock::now() < idle.since + kMaxIdle && !idle.connection->has_input()) return std::move(idle.connection);
  }
  auto stream = TRY(connector_.connect(deadline));
  if (tls_) stream = TRY(tls_->wrap(std::move(stream), endpoint_.address.host));
  return std::make_unique<http::Connection>(std::move(stream));
}

Result<std::shared_ptr<Host>> Remote::host_for(protocol::Target& target) {
  const ObjectName name = config_.virtual_host && target.path != protocol::kControlPath ? target.name() : ObjectName{};
  if (!name.bucket.empty()) {
    if (name.bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != name.bucket.npos) {
      return fail(ErrorKind::invalid_argument, "the bucket '{}' cannot be part of a host's name",
                  printable(name.bucket));
    }
    target.path = '/' + name.key;
  }
  const std::lock_guard lock(mutex_);
  if (const auto found = hosts_.find(name.bucket); found != hosts_.end()) return found->second;
  if (hosts_.size() >= kMaxHosts) hosts_.clear();
  http::Endpoint endpoint = endpoint_;
  const std::string prefix = name.bucket.empty() ? "" : name.bucket + '.';
  endpoint.address.host.insert(0, prefix);
  endpoint.host_header.insert(0, prefix);
  return hosts_[name.bucket] = std::make_shared<Host>(std::move(endpoint), tls_ ? &*tls_ : nullptr, config_.max_calls);
}

Result<Response> Remote::send(const Request& request, const Credentials& credentials, const Deadline& deadline) {
  const auto start = Clock::now();
  auto response = exchange(request, credentials, deadline);
  if (config_.log) {
    const bool token = find_header(request.headers, protocol::kTokenHeader).has_value();
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    config_.log(fmt::format("{} {}{}: {} after {:.1f} ms", request.method, request.target.to_string(),
                            token ? " with a token" : "",
                            response ? std::to_string(response->head.status) : response.error().message, time.count()));
  }
  return response;
}

Result<Response> Remote::exchange(const Request& request, const Credentials& credentials, const Deadline& deadline) {
  protocol::Target target = request.target;
  const std::shared_ptr<Host> host = TRY(host_for(target));
  Deadline bound = deadline.within(2 * config_.timeout + std::chrono::seconds(request.work / kLeastBytesPerSecond));
  bound.patience = config_.timeout;
  Headers headers = request.headers;
  headers.emplace_back("host", host->header());
  const std::string hash = request.body.empty() ? protocol::kUnsignedPayload : sha256_hex(request.body);
  RequestHead head =
      protocol::sign(request.method, target, std::move(headers), hash, credentials, config_.region, wall_time());
  if (!find_header(head.headers, "user-agent")) head.headers.emplace_back("user-agent", protocol::kAgent);
  if (request.method == "PUT" || request.method == "POST") {
    head.headers.emplace_back("content-length", std::to_string(request.body.size() + request.payload.size));
  }
  for (const auto& [name, value] : head.headers) {
    if (!is_valid_header(name, value)) {
      return fail(ErrorKind::invalid_argument, "a header or credential has a character that HTTP does not allow");
    }
  }

  auto link = TRY(host->connection(bound));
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
  return Response(host, std::move(link), std::move(*received), answer);
}

}  // namespace objwire::client
