#include "client/pipeline.hpp"

namespace objwire::client {

Pipeline::~Pipeline() {
  if (stop_) stop_->raise();
  for (const Running& piece : running_) {
    if (piece.result.valid()) piece.result.wait();
  }
}

void Pipeline::start(Work work) {
  if (width_ == 1) return running_.push_back({std::move(work)});
  if (!stop_) stop_.emplace();
  auto own = std::make_unique<Job>(job_);
  own->report = {};
  // A host's other cards may be on networks that the server cannot or must not use, so only a setting brings them in.
  own->lane = job_.context.config.parallel == 0 ? 0 : next_lane();
  ++started_;
  own->deadline.cancel = &*stop_;
  const auto task = std::make_shared<std::packaged_task<Result<Carried>()>>(
      [work = std::move(work), job = own.get()] { return work(*job); });
  Running& piece = running_.emplace_back(Running{nullptr, std::move(own)});
  auto result = task->get_future();
  job_.context.workers.run([task] { (*task)(); });
  piece.result = std::move(result);
}

Result<Carried> Pipeline::next() {
  constexpr Duration kCancelLatency{20};
  if (auto& result = running_.front().result; result.valid()) {
    while (result.wait_for(kCancelLatency) != std::future_status::ready) TRY(job_.deadline.check());
  }
  Running piece = std::move(running_.front());
  running_.pop_front();
  if (!piece.job) return piece.work(job_);

  const Report& part = piece.job->report;
  Report& whole = job_.report;
  whole.rdma_bytes += part.rdma_bytes;
  whole.http_bytes += part.http_bytes;
  if (!part.rdma_route.empty()) whole.rdma_route = part.rdma_route;
  if (!part.fallback_reason.empty()) whole.fallback_reason = part.fallback_reason;
  if (piece.job->rdma_ruled_out) job_.rdma_ruled_out = piece.job->rdma_ruled_out;
  job_.disturbed = job_.disturbed || piece.job->disturbed;
  return piece.result.get();
}

}  // namespace objwire::client
