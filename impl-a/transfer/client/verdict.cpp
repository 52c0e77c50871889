#include "transfer/client/verdict.hpp"

#include "protocol/names.hpp"
#include "protocol/outcome.hpp"

namespace objwire::client {
namespace {

using protocol::Code;
using protocol::Outcome;
using Next = Verdict::Next;

Verdict inconsistent(std::string reason) {
  return {.next = Next::http, .reason = std::move(reason), .inconsistent = true};
}

Verdict read_success(Window& window, bool get, const ResponseHead& response, const std::optional<Range>& asked,
                     bool has_body) {
  const std::uint64_t size = window.token().size();
  Result<protocol::ContentRange> delivered = protocol::ContentRange{{0, size}, size};
  if (get) {
    if (has_body) return inconsistent("the server's RDMA success has a body");
    delivered = protocol::check_get_reply(response, size, asked);
  } else if (const auto stored = protocol::check_put_reply(response, size); !stored) {
    delivered = stored.error();
  }
  if (!delivered) return inconsistent(delivered.error().message);
  window.release();
  note_success(window);
  return {.next = Next::moved, .delivered = *delivered};
}

std::optional<Verdict> read_typed_error(Window& window, const ResponseHead& response) {
  switch (protocol::code_in(response.headers)) {
    case Code::unknown_session: window.session->ended = true; [[fallthrough]];
    case Code::spent:
    case Code::expired: return Verdict{Next::new_token, "the server did not take the RDMA token"};
    case Code::connection_lost:
      if (!window.connection) return std::nullopt;
      return Verdict{lose_connection(window)};
    case Code::malformed:
    case Code::unsupported:
    case Code::over_limit:
    case Code::fenced: return Verdict{Next::http, "the server did not take the RDMA token"};
    default: return std::nullopt;
  }
}

Verdict read_decline(Endpoint& endpoint, Window& window, bool get, const ResponseHead& response, bool ignored) {
  Verdict verdict{Next::http, ignored ? "the server ignored the RDMA token" : "the server declined the RDMA token"};
  if (!ignored) window.path.note_decline();
  if (!response.successful()) return verdict;
  // An empty object says nothing: a server that knows tokens has nothing to move either.
  verdict.ignores_tokens = ignored && (!get || find_header(response.headers, "content-length") != "0");
  if (verdict.ignores_tokens) endpoint.proven = false;
  if (get && find_header(response.headers, protocol::kCountHeader).value_or("0") == "0") verdict.next = Next::in_band;
  return verdict;
}

}  // namespace

void note_success(Window& window) {
  window.path.note_success(window.transport);
  if (window.connection) window.connection->worked = true;
}

Next blame(Window& window, Next otherwise) {
  if (window.disturbed()) return Next::new_grant;
  window.path.note_failure(window.transport);
  return otherwise;
}

Next lose_connection(Window& window) {
  window.connection->lost = true;
  // A connection that has worked may just have been idle.
  return window.connection->worked ? Next::new_token : blame(window, Next::new_token);
}

Verdict read_reply(Endpoint& endpoint, Window& window, Direction direction, const ResponseHead& response,
                   const std::optional<Range>& asked, bool has_body) {
  const bool get = direction == Direction::get;
  const Outcome outcome = protocol::outcome_of(response);
  const bool replied = find_header(response.headers, protocol::kReplyHeader).has_value();
  if (outcome == Outcome::rdma || (outcome == Outcome::declined && replied)) endpoint.proven = true;
  if (outcome == Outcome::rdma) return read_success(window, get, response, asked, has_body);
  if (window.session) {
    if (auto verdict = read_typed_error(window, response)) return *verdict;
  } else if (outcome == Outcome::declined || outcome == Outcome::ignored || protocol::is_untouched(response, get)) {
    window.release();
  }
  switch (outcome) {
    case Outcome::declined:
    case Outcome::ignored: return read_decline(endpoint, window, get, response, outcome == Outcome::ignored);
    case Outcome::busy: return {Next::later};
    case Outcome::failed: return {blame(window, Next::other_route)};
    case Outcome::refused:
      // This is how a server that ignores tokens refuses the guard, or a checksum of the empty body.
      if (get || !protocol::is_guard_refusal(response)) return {Next::refused};
      return {Next::guard_refused, "the server refused a PUT with a token"};
    default: return inconsistent("the server's RDMA reply is not valid");
  }
}

}  // namespace objwire::client
