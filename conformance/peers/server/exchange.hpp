// One request on its way through the server, and the stages that it passes. A stage ends it early with a Refusal.
#pragma once

#include "bindings/cuobject/reply.hpp"
#include "peers/server/mover.hpp"
#include "peers/server/queues.hpp"
#include "peers/server/refusal.hpp"
#include "peers/server/sessions.hpp"
#include "peers/server/store.hpp"
#include "wire/sigv4.hpp"

namespace objwire::peers {

inline constexpr std::uint64_t largest_put = 5ULL << 30;

/// What the requests of one server share.
struct Backend {
  Backend(ServerPolicy rules, std::vector<std::shared_ptr<io::Device>> devices)
      : policy(std::move(rules)), mover(std::move(devices), policy) {}

  bool offers_feature(std::string_view feature) const;
  bool offers_transport(std::string_view transport) const;

  const ServerPolicy policy;
  Mover mover;
  Store store;
  std::string guest;  // The access key of a user who owns no bucket.
  Sessions sessions;
  Queues queues;
};

struct Exchange {
  Backend& backend;
  trace::Request request;
  std::string peer_host;  // Empty for a request that came by no socket.

  // What arrived.
  wire::S3Request s3;
  wire::ParsedToken parsed;
  wire::ParsedMessage message;
  std::string access_key;
  wire::Verification verification = wire::Verification::wrong;
  std::string region;  // The server's.
  bool is_for_right_region = false;
  bool is_permitted = false;  // Its signer may make this request.
  bool token_is_signed = false;
  bool body_hash_is_right = false;

  // What admission made of the token. With neither of the first two, the request is plain S3.
  bool declined = false;
  std::optional<wire::Token> token;
  std::unique_ptr<RunningToken> running_token;
  std::shared_ptr<Channel> connection;
  bool admitted = false;

  trace::Content payload;            // The selected bytes, or those to store.
  std::function<void()> afterwards;  // Runs when the connection next closes or carries a request.
};

// admission.cpp
void inspect(Exchange& exchange, const std::vector<wire::Credentials>& known);
void authenticate(const Exchange& exchange);
void admit(Exchange& exchange);
void authorize(const Exchange& exchange);
/// The steps of spec/ow1.md. A failure is a Refusal with its typed error.
void admit_ow1(Exchange& exchange);
bool can_reach(const Exchange& exchange);
/// The session, if it is open for the request's credential.
std::shared_ptr<Session> session_of(const Exchange& exchange, const std::string& name);
/// Runs a transfer under the exchange's token, and returns its bytes. Any failure is a Refusal.
trace::Content move_payload(Exchange& exchange, Transfer transfer);
void add_success_reply(trace::Response& response, std::uint64_t count);
/// The preferred decline of a PUT.
trace::Response decline();

// reading.cpp
trace::Response get_object(Exchange& exchange);

// writing.cpp
/// An object with these bytes, and with the request's metadata.
Object make_object(const trace::Request& request, trace::Content content);
/// Rejects a request that lacks the key with which the object or upload was encrypted.
void require_customer_key(const Exchange& exchange, const Object& object);
trace::Response put_object(Exchange& exchange);
trace::Response upload_part(Exchange& exchange);

// plain.cpp
trace::Response other_operation(Exchange& exchange);

// control.cpp
trace::Response control_message(Exchange& exchange);

}  // namespace objwire::peers
