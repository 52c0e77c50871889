#include "client/attempts.hpp"

namespace objwire::client {
namespace {

// A client that may fall back keeps the rest of its attempts for HTTP.
constexpr unsigned kRetriesBeforeFallback = 2;

}  // namespace

Result<std::unique_ptr<Window>> Attempts::open(const Credentials& credentials, std::shared_ptr<Session> session,
                                               const Buffer& buffer, Direction direction, const std::string& md5) {
  const WindowRequest request{.buffer = buffer,
                              .direction = direction,
                              .md5 = md5,
                              .standing = job_.disturbed ? nullptr : job_.standing,
                              .for_queue = job_.for_queue,
                              .lane = job_.lane,
                              .session = std::move(session),
                              .credentials = credentials,
                              .deadline = job_.deadline,
                              .connect_time = job_.control_time()};
  return Window::open(job_.context.paths, request, connects_left_);
}

Result<bool> Attempts::go_on(Verdict::Next next, const Error& reason) {
  using Next = Verdict::Next;
  // With a grant of its own, no neighbour can disturb the call again (CON-6).
  if (next == Next::new_grant) job_.disturbed = true;
  --connects_left_;  // The attempt may have made a connection.
  if (++tokens_ >= kMostTokens) return false;
  if (next == Next::new_token || next == Next::new_grant) return true;
  if (next != Next::other_route && next != Next::later) return false;
  // Changing the route is no retry of the same thing, so it needs no pause. A single device still has two transports.
  if (next == Next::other_route && ++failed_routes_ < std::max<std::size_t>(2, job_.context.paths.size())) {
    job_.log("trying another route: {}", describe(reason));
    return true;
  }
  const unsigned before_fallback = failed_routes_ > 0 ? 1 : kRetriesBeforeFallback;
  if (!retries.has_another() || (job_.context.config.fallback && retries.failures() >= before_fallback)) return false;
  TRY(retries.back_off(reason));
  return true;
}

}  // namespace objwire::client
