// What the clients' overrides share.
#pragma once

#include "bindings/cuobject/reply.hpp"
#include "mutants/tables.hpp"
#include "peers/client/client.hpp"

namespace objwire::mutants {

using adapter::AnswerT;
using adapter::CommandT;
using peers::Call;
using peers::Client;
using peers::Failure;
using peers::Grant;
using peers::Offer;
using wire::Outcome;

inline bool has_token(const Request& request) { return request.headers.has(wire::token_header); }
inline bool is_token_put(const Request& request) { return has_token(request) && request.method == "PUT"; }
inline bool is_token_get(const Request& request) { return has_token(request) && request.method == "GET"; }
inline bool is_fallback(const Call& call, const Request& request) {
  return call.tokens_sent > 0 && !has_token(request);
}
/// 0 if the request has no valid token.
std::uint64_t window_size(const Request& request);

/// Makes the client take a response for a transfer of `count` bytes.
void fake_success_reply(Response& response, std::uint64_t count);
/// Makes the adapter answer `completed` and do nothing.
void do_nothing(CommandT& command);
/// The settings of a get, put, batch, queue or registration; null for any other command.
adapter::ClientT* settings_of(CommandT& command);
[[noreturn]] void hang();

void remove_deadlines(ClientPolicy& policy);
void remove_retry_limits(ClientPolicy& policy);

template <class Subclass>
void use_client(ClientPolicy& policy) {
  policy.make_client = [](const peers::ClientSetup& setup) { return std::make_shared<Subclass>(setup); };
}

}  // namespace objwire::mutants
