// What all of a client's calls share, and what one call keeps.
#pragma once

#include "base/workers.hpp"
#include "client/greeter.hpp"
#include "client/retries.hpp"
#include "transfer/client/endpoint.hpp"

namespace objwire::client {

struct Context : Endpoint {
  Context(ClientConfig settings, std::unique_ptr<Remote> server, Paths devices)
      : Endpoint(std::move(devices)), config(std::move(settings)), remote(std::move(server)) {}

  const ClientConfig config;
  const std::unique_ptr<Remote> remote;
  Greeter greeter{*remote, config.extensions};
  Workers workers;  ///< Last, since its threads use all of the above.
};

/// How a call is split.
struct Split {
  std::uint64_t piece_size = 0;
  std::size_t parallel = 1;
};

/// One call, or one of its ranges or parts that run at once. Used by one thread.
class Job {
 public:
  Job(Context& shared, const CallOptions& options, const Signal* cancel);

  Context& context;
  Deadline deadline;
  std::shared_ptr<Standing> standing;
  /// Whether another call has revoked the standing registration under this one, which now uses grants.
  bool disturbed = false;
  /// Queues have RC connections of their own, since another call that gives up may close one.
  bool for_queue = false;
  /// Which of the requests that run at once this is.
  std::size_t lane = 0;
  Report report;
  /// Why the rest of the call is not to try RDMA.
  std::optional<Error> rdma_ruled_out;

  /// How long a Hello or a Connect is allowed to take.
  Duration control_time() const;
  /// Null to go on with Core.
  std::shared_ptr<Session> session(const Credentials& credentials);
  /// For up to `size` bytes. The limits of the server and of pinned memory lower the pieces' size, but not below
  /// `least`.
  Result<Split> split(std::uint64_t size, const Buffer* buffer, std::uint64_t least);
  void advance(std::uint64_t total) const;

  /// Sends a request with no token, and passes a 2xx response to `take`. Passing failures are tried again.
  using Take = std::function<Result<void>(Response&)>;
  Result<void> plain(const Request& request, const Take& take);
  Result<void> plain(const Request& request, const Take& take, Retries& retries);
  Result<void> plain_once(const Request& request, const Take& take);

  template <typename... Args>
  void log(fmt::format_string<Args...> format, Args&&... args) const {
    if (context.config.log) context.config.log(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  const CallOptions& options_;
  bool hello_failed_ = false;
};

/// Refuses a name that S3 has no place for, and headers that the client sets itself.
Result<void> validate(const ObjectName& name, const Headers& headers);

Result<Report> get(Job& job, const GetRequest& request, const Destination& to);
Result<Report> put(Job& job, const PutRequest& request, const Origin& from);
Result<Report> read_batch(Job& job, const BatchRequest& request, const Buffer& to);
Result<Report> head(Job& job, const GetRequest& request);
Result<Report> list(Job& job, const ListRequest& request);
Result<Report> remove(Job& job, const ObjectVersion& object);

}  // namespace objwire::client
