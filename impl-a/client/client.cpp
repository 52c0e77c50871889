// The public interface, and started calls.
#include <future>
#include <set>

#include "client/queue.hpp"

namespace objwire {

using client::Job;

constexpr unsigned kMostParallel = 64;

struct Call::State {
  Signal cancel;
  std::promise<Result<Report>> promise;
  std::shared_future<Result<Report>> result = promise.get_future().share();
};

void Call::cancel() const { state_->cancel.raise(); }
const Result<Report>& Call::wait() const& { return state_->result.get(); }
Result<Report> Call::wait() const&& { return state_->result.get(); }

class Client::Impl {
 public:
  using Work = std::function<Result<Report>(Job&)>;

  Impl(ClientConfig config, std::unique_ptr<client::Remote> remote, client::Paths paths)
      : context(std::move(config), std::move(remote), std::move(paths)) {}

  ~Impl() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    for (const auto& call : active_) call->cancel.raise();
    lock.unlock();
    for (const auto& known : queues_) {
      if (const auto queue = known.lock()) queue->close();
    }
    context.workers.finish();
    if (const auto credentials = context.config.credentials()) context.greeter.close(*credentials);
  }

  Result<Report> run(const Work& work, const CallOptions& options, const Signal* cancel) {
    try {
      Job job(context, options, cancel);
      return work(job);
    } catch (const std::exception& exception) {
      return Error{ErrorKind::system, exception.what()};
    }
  }

  Result<Call> start(Work work, CallOptions options, Completion completion) try {
    const std::lock_guard lock(mutex_);
    if (closing_) return fail(ErrorKind::cancelled, "the client is being destroyed");
    if (active_.size() >= context.config.max_calls)
      return fail(ErrorKind::busy, "{} calls are running", active_.size());
    auto call = std::make_shared<Call::State>();
    context.workers.run(
        [this, call, work = std::move(work), options = std::move(options), completion = std::move(completion)] {
          Result<Report> result = run(work, options, &call->cancel);
          count_out(call);
          if (completion) completion(result);
          call->promise.set_value(std::move(result));
        });
    active_.insert(call);
    return Call(call);
  } catch (const std::system_error& exception) {
    return Error{ErrorKind::system, exception.what()};
  }

  void adopt(const std::shared_ptr<Queue::Impl>& queue) {
    const std::lock_guard lock(mutex_);
    std::erase_if(queues_, [](const auto& known) { return known.expired(); });
    queues_.push_back(queue);
  }

  client::Context context;

 private:
  void count_out(const std::shared_ptr<Call::State>& call) {
    const std::lock_guard lock(mutex_);
    active_.erase(call);
  }

  std::mutex mutex_;
  bool closing_ = false;
  std::set<std::shared_ptr<Call::State>> active_;
  std::vector<std::weak_ptr<Queue::Impl>> queues_;
};

Result<Client> Client::create(ClientConfig config) {
  if (!config.credentials) return fail(ErrorKind::invalid_argument, "a client needs a provider of credentials");
  if (config.part_size == 0 || config.max_calls == 0 || config.timeout <= Duration::zero()) {
    return fail(ErrorKind::invalid_argument, "the part size, the time-out and the number of calls must be above 0");
  }
  if (config.max_attempts == 0 || config.parallel > kMostParallel) {
    return fail(ErrorKind::invalid_argument, "expected at least one attempt, and at most {} requests in parallel",
                kMostParallel);
  }
  auto remote = TRY(client::Remote::create(config));
  client::Paths paths = TRY(client::Paths::open(config.rdma));
  return Client(std::make_unique<Impl>(std::move(config), std::move(remote), std::move(paths)));
}

Client::Client(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

Result<Report> Client::get(const GetRequest& request, const Destination& to, const CallOptions& options) {
  return impl_->run([&](Job& job) { return client::get(job, request, to); }, options, nullptr);
}

Result<Report> Client::put(const PutRequest& request, const Origin& from, const CallOptions& options) {
  return impl_->run([&](Job& job) { return client::put(job, request, from); }, options, nullptr);
}

Result<Report> Client::read_batch(const BatchRequest& request, const Buffer& to, const CallOptions& options) {
  return impl_->run([&](Job& job) { return client::read_batch(job, request, to); }, options, nullptr);
}

Result<Call> Client::start_get(GetRequest request, Destination to, CallOptions options, Completion completion) {
  auto work = [request = std::move(request), to = std::move(to)](Job& job) { return client::get(job, request, to); };
  return impl_->start(std::move(work), std::move(options), std::move(completion));
}

Result<Call> Client::start_put(PutRequest request, Origin from, CallOptions options, Completion completion) {
  auto work = [request = std::move(request), from = std::move(from)](Job& job) {
    return client::put(job, request, from);
  };
  return impl_->start(std::move(work), std::move(options), std::move(completion));
}

Result<Call> Client::start_read_batch(BatchRequest request, Buffer to, CallOptions options, Completion completion) {
  auto work = [request = std::move(request), to](Job& job) { return client::read_batch(job, request, to); };
  return impl_->start(std::move(work), std::move(options), std::move(completion));
}

Result<Report> Client::head(const GetRequest& request, const CallOptions& options) {
  return impl_->run([&](Job& job) { return client::head(job, request); }, options, nullptr);
}

Result<Call> Client::start_head(GetRequest request, CallOptions options, Completion completion) {
  auto work = [request = std::move(request)](Job& job) { return client::head(job, request); };
  return impl_->start(std::move(work), std::move(options), std::move(completion));
}

Result<Report> Client::list(const ListRequest& request, const CallOptions& options) {
  return impl_->run([&](Job& job) { return client::list(job, request); }, options, nullptr);
}

Result<Call> Client::start_list(ListRequest request, CallOptions options, Completion completion) {
  auto work = [request = std::move(request)](Job& job) { return client::list(job, request); };
  return impl_->start(std::move(work), std::move(options), std::move(completion));
}

Result<Report> Client::remove(const ObjectVersion& object, const CallOptions& options) {
  return impl_->run([&](Job& job) { return client::remove(job, object); }, options, nullptr);
}

Result<Call> Client::start_remove(ObjectVersion object, CallOptions options, Completion completion) {
  auto work = [object = std::move(object)](Job& job) { return client::remove(job, object); };
  return impl_->start(std::move(work), std::move(options), std::move(completion));
}

Result<Queue> Client::open_queue(const std::vector<ObjectVersion>& objects, const QueueOptions& options,
                                 const Buffer& memory) {
  const auto queue = std::make_shared<Queue::Impl>(impl_->context);
  const auto work = [&](Job& job) -> Result<Report> {
    TRY(queue->open(job, objects, options, memory));
    return Report{};
  };
  TRY(impl_->run(work, {options.timeout.value_or(impl_->context.config.timeout)}, nullptr));
  impl_->adopt(queue);
  return Queue(queue);
}

Result<void> Client::register_buffer(const Buffer& buffer) {
  return impl_->context.registry.add(buffer, impl_->context.paths);
}

Result<void> Client::deregister_buffer(const Buffer& buffer) { return impl_->context.registry.remove(buffer); }

}  // namespace objwire
