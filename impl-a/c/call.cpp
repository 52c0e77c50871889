#include "c/call.hpp"

using namespace objwire;

static_assert(static_cast<int>(ReadStatus::failed) == OBJWIRE_READ_FAILED);

Result<void> objwire_call::start(const objwire_call_options* given, objwire_call** out, const Start& start) {
  TRY(c::require(out));
  const objwire_call_options from = TRY(c::whole(given));
  CallOptions options;
  if (from.deadline_ms != 0) options.deadline = Duration(std::min<std::uint64_t>(from.deadline_ms, INT64_MAX));
  if (from.progress) {
    options.progress = [from](std::uint64_t done, std::uint64_t total) { from.progress(from.user, done, total); };
  }
  auto self = std::make_unique<objwire_call>();
  // The handle outlives the callback, since freeing it waits for the call.
  self->call = TRY(start(std::move(options), [ended = &self->ended](const Result<Report>&) { ended->raise(); }));
  *out = self.release();
  return {};
}

const objwire_report* objwire_call::view(const Report& report) {
  std::call_once(viewed_, [&] {
    headers_ = c::HeadersView(report.headers);
    for (const ObjectInfo& object : report.page.objects) {
      entries_.push_back({object.key.c_str(), object.key.size(), object.etag.c_str(), object.size,
                          object.modified.time_since_epoch().count(), 200});
    }
    for (const ObjectState& state : report.objects)
      entries_.push_back({"", 0, state.etag.c_str(), state.size, 0, state.status});
    for (const std::string& prefix : report.page.common_prefixes) prefixes_.push_back(prefix.c_str());
    view_ = {.rdma_bytes = report.rdma_bytes,
             .http_bytes = report.http_bytes,
             .object_size = report.object_size,
             .etag = report.etag.c_str(),
             .headers = headers_.get(),
             .rdma_route = report.rdma_route.c_str(),
             .fallback_reason = report.fallback_reason.c_str(),
             .entries = entries_.data(),
             .entry_count = entries_.size(),
             .common_prefixes = prefixes_.data(),
             .common_prefix_count = prefixes_.size(),
             .continuation = report.page.continuation.c_str(),
             .statuses = reinterpret_cast<const std::uint8_t*>(report.statuses.data()),
             .status_count = report.statuses.size(),
             .verified = report.verified};
  });
  return &view_;
}

int objwire_call_fd(const objwire_call* call) { return call ? call->ended.fd() : -1; }

objwire_error* objwire_call_wait(objwire_call* call, const objwire_report** report) {
  return c::guard([&]() -> Result<void> {
    TRY(c::require(call));
    const Result<Report>& result = call->call->wait();
    if (!result) return result.error();
    if (report) *report = call->view(*result);
    return {};
  });
}

void objwire_call_cancel(objwire_call* call) {
  if (call) call->call->cancel();
}

void objwire_call_free(objwire_call* call) {
  const std::unique_ptr<objwire_call> owned(call);
  if (!owned) return;
  if (!owned->ended.raised()) owned->call->cancel();
  std::ignore = owned->call->wait();
}
