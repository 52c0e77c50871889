#include "transfer/client/window.hpp"

#include "protocol/names.hpp"

namespace objwire::client {

Result<std::unique_ptr<Window>> Window::open(const Paths& paths, const WindowRequest& request, int& connects_left) {
  const Session* session = request.session.get();
  const auto routes =
      TRY(paths.ranked(!session || session->offer.dc, session && session->offer.features.rc, request.lane));
  std::optional<Error> first_error;
  const Path* unregistrable = nullptr;
  for (const Route& route : routes) {
    if (route.path == unregistrable || (route.transport == Transport::rc && connects_left <= 0)) continue;
    auto window = std::make_unique<Window>(route, request.credentials);
    auto ready = window->reach(request);
    if (ready) {
      ready = window->grant(request);
      if (ready) return window;
      unregistrable = route.path;
    } else {
      if (route.transport == Transport::rc) --connects_left;
      const Error& error = ready.error();
      const bool unreachable = error.kind == ErrorKind::rdma || protocol::code_of(error) == protocol::Code::unreachable;
      if (unreachable) route.path->note_failure(route.transport);
    }
    if (!first_error) first_error = ready.error();
    if (ready.error().kind == ErrorKind::timed_out || !request.deadline.check() || (session && session->ended)) break;
  }
  return first_error.value_or(fail(ErrorKind::rdma, "no connection to the server could be made"));
}

Result<void> Window::reach(const WindowRequest& request) {
  if (request.session && request.session->offer.features.token) session = request.session;
  if (transport == Transport::dc) {
    dc_target_ = TRY(path.dc_target());
    token_.route = DcAddress{dc_target_->port().source().address, dc_target_->number()};
  } else {
    connection =
        TRY(session->connection(path, request.for_queue, credentials_, request.deadline.within(request.connect_time)));
    token_.route = protocol::RcConnection{connection->number};
  }
  return {};
}

Result<void> Window::grant(const WindowRequest& request) {
  const auto ordering = request.for_queue ? rdma::Ordering::strict : rdma::Ordering::relaxed;
  standing_ = request.standing != nullptr;
  grant_ = TRY(standing_ ? request.standing->grant(path, request.direction)
                         : rdma::Grant::create(path.device, request.buffer, request.direction, ordering));
  token_.segments = {grant_->segment_for(request.buffer)};
  if (session) token_.ticket = {request.direction, session->welcome.session, session->next_sequence(), 0, request.md5};
  return {};
}

void Window::add_to(Headers& headers) const {
  headers.emplace_back(protocol::kTokenHeader, session ? to_ow1_token(token_) : to_text_token(token_));
  if (!session) return;
  headers.emplace_back(protocol::kInstanceHeader, session->welcome.instance);
  if (token_.ticket->direction == Direction::put) set_header(headers, "content-md5", protocol::kGuard);
}

std::string Window::route() const {
  return fmt::format("{}, {}, {} token", path.device->name(), connection ? "RC" : "DC", session ? "ow1" : "text");
}

void Window::close() {
  const auto grant = std::exchange(grant_, nullptr);
  if (!grant) return;
  if (standing_ && !in_doubt_) return;
  if (standing_ && session && !grant->revoked() && session->fence(token_.ticket->sequence, credentials_)) return;
  if (!revoke(*grant, path) && connection) connection->target->close();
}

}  // namespace objwire::client
