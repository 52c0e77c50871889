// What a response means for the window that its request offered, and for the path that it named.
#pragma once

#include "protocol/range.hpp"
#include "transfer/client/window.hpp"

namespace objwire::client {

struct Verdict {
  enum class Next {
    moved,          ///< RDMA has carried the payload.
    in_band,        ///< The GET's bytes are the response's body.
    new_token,      ///< Nothing is wrong with the path or the server, but this token will not do.
    new_grant,      ///< Another call revoked the standing registration under this one (CON-6).
    other_route,    ///< The transfer failed.
    later,          ///< The server is busy.
    http,           ///< Send the request without a token.
    guard_refused,  ///< The same, for a PUT that may have met a server that ignores tokens.
    refused,        ///< An S3 error, which is the caller's.
  };

  Next next;
  /// For a person: why RDMA is not to be used. It is empty where the response's own error is the reason.
  std::string reason;
  protocol::ContentRange delivered;  ///< With `moved`.
  bool ignores_tokens = false;       ///< The server has shown that it does.
  bool inconsistent = false;         ///< The response broke the protocol.
};

/// Releases the window if the response allows that, and notes what it shows about the path and the endpoint.
/// `asked` is a GET's Range. `has_body` matters only with a GET's success reply, which must have none.
Verdict read_reply(Endpoint& endpoint, Window& window, Direction direction, const ResponseHead& response,
                   const std::optional<Range>& asked, bool has_body);

/// For a failed transfer: notes the failure of the route, unless another call was its cause.
Verdict::Next blame(Window& window, Verdict::Next otherwise);
/// For the typed error `connection_lost` on an RC connection.
Verdict::Next lose_connection(Window& window);
void note_success(Window& window);

}  // namespace objwire::client
