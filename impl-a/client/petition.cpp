#include "client/petition.hpp"

#include "protocol/reads.hpp"

namespace objwire::client {
namespace {

using protocol::Code;

using Next = Verdict::Next;

// `http` stands for a decline here, and `refused` for an error that goes to the caller.
Next after(const Error& error, Window& window) {
  if (error.kind != ErrorKind::s3) return error.kind == ErrorKind::network ? Next::later : Next::refused;
  switch (protocol::code_of(error)) {
    case Code::unknown_session:
    case Code::spent:
    case Code::expired: return Next::new_token;
    case Code::connection_lost: return window.connection ? lose_connection(window) : Next::later;
    case Code::busy: return Next::later;
    case Code::unreachable: return blame(window, Next::other_route);
    case Code::other:
      if (error.status == 501) return Next::http;
      if (error.status == 500) return blame(window, Next::other_route);
      return is_passing(error) ? Next::later : Next::refused;
    default: return Next::http;
  }
}

Error declined_for(const Error& cause) { return {ErrorKind::declined, describe(cause)}; }

}  // namespace

Result<void> petition(Job& job, bool Extensions::* feature, const Buffer& buffer, const Ask& ask) {
  Attempts attempts(job);
  while (true) {
    const Credentials credentials = TRY(job.context.config.credentials());
    const auto session = job.session(credentials);
    TRY(job.deadline.check());
    if (const auto paths = job.context.paths.usable(); !paths) return declined_for(paths.error());
    if (!session || !(session->offer.features.*feature)) {
      return fail(ErrorKind::declined, "the server has not offered {}",
                  feature == &Extensions::batch ? "batches" : "queues");
    }
    auto window = attempts.open(credentials, session, buffer, Direction::get);
    if (!window) {
      TRY(job.deadline.check());
      if (session->ended && TRY(attempts.go_on(Next::new_token, window.error()))) continue;
      return declined_for(window.error());
    }
    Window& opened = **window;  // `ask` may take it, and then keeps it.
    auto done = ask(*window);
    if (done) {
      note_success(opened);
      job.report.rdma_route = opened.route();
      return {};
    }
    const Next next = after(done.error(), opened);
    window->reset();
    if (TRY(attempts.go_on(next, done.error()))) continue;
    const bool failed = next == Next::refused || next == Next::later ||
                        (next == Next::other_route && protocol::code_of(done.error()) == Code::other);
    return failed ? done : declined_for(done.error());
  }
}

Result<void> validate(const std::vector<ObjectVersion>& objects) {
  if (objects.size() > kMaxReadObjects) {
    return fail(ErrorKind::invalid_argument, "expected at most {} objects, not {}", kMaxReadObjects, objects.size());
  }
  for (const ObjectVersion& object : objects) {
    TRY(validate(object.name, {{"if-match", object.if_match}}));
    if (!protocol::is_valid(object)) {
      return fail(ErrorKind::invalid_argument, "a bucket has at most 255 bytes, and a version or a condition 1024");
    }
  }
  return {};
}

}  // namespace objwire::client
