#include "server/reads.hpp"

#include "protocol/reply.hpp"
#include "server/queue.hpp"

namespace b {
namespace {

/// spec/batch.md, "Admission". Nothing is accessed (BAT-1, QUE-1).
std::unique_ptr<RemoteWindow> admit(Instance& instance, const std::string& session, const std::string& token) {
  if (const auto parsed = parse_ow1_token(token); parsed.kind == TokenKind::valid && parsed.token.session != session)
    throw TypedError(ErrorCode::malformed, "The token's session is not the message's.");
  return RemoteWindow::admit(instance, token, Direction::get);
}

/// Opens the window, and looks up the objects.
std::unique_ptr<Reader> reader_for(Instance& instance, RemoteWindow& window, std::vector<ObjectName> names,
                                   const Reader::Check& check) {
  const auto& target = window.token().target;
  if (target && !instance.fabric->device().port()->route_to(target->port))
    throw TypedError(ErrorCode::unreachable, "The server has no port of that link and address family.");
  if (target && !instance.may_reach(target->port))
    throw TypedError(ErrorCode::unreachable, "The server's --allow-address does not name that address.");
  try {
    if (!window.open()) throw TypedError(ErrorCode::busy, "The server's card is down or short of resources.");
  } catch (const UnreachableClient& error) {
    throw TypedError(ErrorCode::unreachable, error.what());
  }
  return std::make_unique<Reader>(*instance.store, window, std::move(names), check);
}

/// Stops a request that is fenced, or that a slow store would drag out (ERR-1).
Reader::Check request_check(const RemoteWindow& window) {
  return [&window, until = Clock::now() + limits::batch_time] {
    window.check_fence();
    if (Clock::now() > until) throw TypedError(ErrorCode::other, "The request took too long. Ask for less at once.");
  };
}

}  // namespace

// A batch cannot be over the limit.
static_assert(max_batch_reads * max_read_bytes <= limits::max_transfer_bytes);

control::BatchDoneT read_batch(Instance& instance, const control::ReadBatchT& request) {
  const auto window = admit(instance, request.session, request.token);
  const auto check = request_check(*window);
  const auto reader = reader_for(instance, *window, from_wire(request.objects), check);
  control::BatchDoneT done;
  done.objects = to_wire(reader->states());
  while (done.statuses.size() < request.reads.size()) {
    const auto statuses = reader->serve_some(std::span(request.reads).subspan(done.statuses.size()), check);
    done.statuses.insert(done.statuses.end(), statuses.begin(), statuses.end());
  }
  return done;
}

control::QueueOpenedT open_queue(Instance& instance, const control::OpenQueueT& request) {
  // The queue counts, and can be closed, while its objects are looked up.
  const auto queue = instance.queues.add(
      [&] { return std::make_shared<Queue>(admit(instance, request.session, request.token), *request.ring); });
  try {
    auto reader = reader_for(instance, queue->window(), from_wire(request.objects), request_check(queue->window()));
    control::QueueOpenedT opened;
    opened.objects = to_wire(reader->states());
    opened.lifetime_ms = std::min<uint32_t>(request.lifetime_ms, limits::queue_lifetime.count());
    queue->start(std::move(reader), std::chrono::milliseconds(opened.lifetime_ms));
    return opened;
  } catch (const std::exception&) {
    queue->finish();
    throw;
  }
}

}  // namespace b
