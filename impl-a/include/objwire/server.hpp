// An S3 server that moves payloads by RDMA where it can, over any Storage.
//
// Threads: one accepts, and each connection has one of its own, which runs its requests from start to end. Each queue
// has a thread too, and another one expires uploads. The callbacks in ServerConfig are called from those threads, many
// at once.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "objwire/storage.hpp"

namespace objwire {

struct Account {
  Credentials credentials;
  /// The addresses that its tokens may name, such as "10.1.0.0/16" or "fd00::7". Empty means any.
  std::vector<std::string> allowed_addresses;
};

/// A request that has ended, a queue ("Queue"), or an upload that has expired ("ExpireUpload"). It holds no secret.
struct RequestRecord {
  std::string peer;
  std::string access_key;  ///< Empty unless the request was authenticated.
  std::string operation;   ///< Such as "GetObject"; "Unknown" if it was rejected before that was known.
  ObjectName name;
  int status = 0;
  std::string error;    ///< The S3 code and the reason, if it failed.
  std::string decline;  ///< An S3 code that says why its token was declined, if it was.
  std::uint64_t rdma_bytes = 0;
  std::uint64_t http_bytes = 0;  ///< Of payload.
  std::chrono::microseconds duration{};
  std::string request_id;  ///< As in the response's x-amz-request-id.
};

struct ServerConfig {
  std::string listen = "127.0.0.1:9000";  ///< Port 0 picks a free one.
  std::shared_ptr<Storage> storage;
  std::function<std::optional<Account>(const std::string& access_key)> find_account;
  /// Whether an account may do an operation, named as in RequestRecord. Without this, every account may do everything.
  /// For a batch or a queue, it is called for each object, with "GetObject".
  std::function<bool(const std::string& access_key, const std::string& operation, const ObjectName& name)> authorize;
  std::function<void(const RequestRecord&)> observe;
  std::string region = "us-east-1";

  RdmaConfig rdma;
  Extensions extensions;

  /// PEM files. With both, the server speaks HTTPS only.
  std::string tls_certificate_file;
  std::string tls_key_file;
  /// Whether anyone may read Prometheus metrics at /.objwire/metrics.
  bool metrics = false;

  /// When all are taken, a new client takes the place of one that is idle or slow.
  std::size_t max_connections = 512;
  /// Each running RDMA transfer takes 2 MiB of this. When none is left, a request waits briefly and is then declined.
  /// Each open queue also takes 2 MiB, but queues together get at most half.
  std::uint64_t staging_memory = 256 << 20;
  /// How many bytes of the store's pages may stay lent and registered between GETs.
  std::uint64_t loan_cache = 1 << 30;
  /// The longest that a queue stays open, which is also how long its authorisation outlasts a withdrawn key.
  std::chrono::milliseconds queue_lifetime = std::chrono::hours(1);
  /// How long a client may idle or stall, and how long stop() lets requests run on.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  /// A multipart upload that gets no new part for this long is aborted. Zero means never.
  std::chrono::seconds upload_expiry{0};

  /// Takes the place of `find_account` for a request that has a session token.
  std::function<std::optional<Account>(const std::string& access_key, const std::string& session_token)>
      find_session_account;
  /// Gets a line for each problem that belongs to no request, such as pages that cannot be registered.
  LogHook log;
};

class Server {
 public:
  /// Listens, and serves on threads of its own. Without an RDMA device it serves HTTP alone.
  static Result<Server> start(ServerConfig config);
  Server(Server&&) noexcept;
  Server& operator=(Server&&) noexcept;
  /// Calls stop().
  ~Server();

  /// Such as "http://127.0.0.1:9000", with the port that was chosen.
  std::string url() const;
  /// For a person: the devices in use, or why there are none.
  std::string rdma_status() const;
  /// Takes no more requests, ends the queues, and waits for the running ones. After it, Storage and the callbacks are
  /// not called.
  void stop();

 private:
  class Impl;
  explicit Server(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace objwire
