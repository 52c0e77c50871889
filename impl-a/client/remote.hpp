// Signed HTTP requests to the endpoint, on connections that are kept for reuse.
#pragma once

#include <map>
#include <mutex>

#include "http/connection.hpp"
#include "http/socket.hpp"
#include "http/tls.hpp"
#include "objwire/client.hpp"
#include "protocol/target.hpp"

namespace objwire::client {

struct Request {
  std::string method;
  protocol::Target target;
  Headers headers;
  std::string body;        ///< Signed.
  Buffer payload;          ///< Instead of a body; not signed.
  std::uint64_t work = 0;  ///< The bytes that the server may have to move, which lengthen the time-out.
};

/// The connections to one host that are kept for reuse. Safe to use from many threads.
class Host {
 public:
  Host(http::Endpoint endpoint, const http::TlsContext* tls, std::size_t most_idle)
      : endpoint_(std::move(endpoint)), tls_(tls), most_idle_(most_idle) {}

  const std::string& header() const { return endpoint_.host_header; }
  Result<std::unique_ptr<http::Connection>> connection(const Deadline& deadline);
  void keep(std::unique_ptr<http::Connection> connection);

 private:
  struct Idle {
    std::unique_ptr<http::Connection> connection;
    Clock::time_point since;
  };

  const http::Endpoint endpoint_;
  const http::TlsContext* tls_;
  const std::size_t most_idle_;
  http::Connector connector_{endpoint_.address};
  std::mutex mutex_;
  std::vector<Idle> idle_;
};

/// A response whose body is still to be read.
class Response {
 public:
  Response(std::shared_ptr<Host> host, std::unique_ptr<http::Connection> connection, ResponseHead received,
           Deadline deadline)
      : head(std::move(received)), host_(std::move(host)), connection_(std::move(connection)), deadline_(deadline) {}
  Response(Response&&) = default;
  ~Response();

  ResponseHead head;

  std::optional<std::uint64_t> body_length() const { return connection_->body_length(); }
  Result<std::size_t> read(MutableBytes to) { return connection_->read_body(to, deadline_); }
  Result<std::string> read_text(std::size_t limit);
  /// Fails as a protocol error if any of the body is left.
  Result<void> expect_end();
  /// The S3 error in the body.
  Error error();

 private:
  std::shared_ptr<Host> host_;
  std::unique_ptr<http::Connection> connection_;
  Deadline deadline_;
};

/// Safe to use from many threads.
class Remote {
 public:
  static Result<std::unique_ptr<Remote>> create(const ClientConfig& config);
  Remote(ClientConfig config, http::Endpoint endpoint) : config_(std::move(config)), endpoint_(std::move(endpoint)) {}

  /// One attempt.
  Result<Response> send(const Request& request, const Credentials& credentials, const Deadline& deadline);

 private:
  /// With virtual hosts, it takes the bucket out of the target's path.
  Result<std::shared_ptr<Host>> host_for(protocol::Target& target);
  Result<Response> exchange(const Request& request, const Credentials& credentials, const Deadline& deadline);

  const ClientConfig config_;
  const http::Endpoint endpoint_;
  std::optional<http::TlsContext> tls_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Host>> hosts_;  ///< By bucket. The endpoint itself has none.
};

}  // namespace objwire::client
