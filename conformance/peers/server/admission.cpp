// Who sent a request, and what becomes of its token.
#include <algorithm>

#include "bindings/ow1/reads.hpp"
#include "peers/server/exchange.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::peers {
namespace {

using control::ErrorCode;
using wire::TokenKind;

[[noreturn]] void refuse_typed(ErrorCode code, std::string_view message = "") {
  throw Refusal{wire::typed_error(code, message)};
}

bool has_right_body_hash(const Exchange& exchange) {
  // Only a request with an Authorization header has to have a payload hash.
  const std::string_view usual = exchange.request.headers.has("authorization") ? "" : wire::unsigned_payload;
  const std::string hash = exchange.request.headers.get(wire::payload_hash_header).value_or(std::string(usual));
  const bool unsigned_body = hash == wire::unsigned_payload || hash.starts_with("STREAMING-");
  if (unsigned_body) return exchange.s3.operation != wire::Operation::control;
  return hash == wire::hex(wire::digest("sha256", exchange.request.body));
}

bool reads_public_bucket(const Exchange& exchange) {
  return exchange.s3.is_get() && exchange.backend.store.is_public(exchange.s3.bucket);
}

bool has_expired(const wire::Token& token) {
  const auto now = std::chrono::duration_cast<io::Milliseconds>(std::chrono::system_clock::now().time_since_epoch());
  return token.expires_at_ms != 0 && token.expires_at_ms <= static_cast<std::uint64_t>(now.count());
}

}  // namespace

// Every valid token passes the seventh, since the server takes the most segments.
void admit_ow1(Exchange& exchange) {
  const wire::ParsedToken& parsed = exchange.parsed;
  if (parsed.kind == TokenKind::ow1_malformed) refuse_typed(ErrorCode::malformed, parsed.problem);
  if (!parsed.token || !exchange.backend.offers_transport(parsed.token->dc ? "dc" : "rc")) {
    refuse_typed(ErrorCode::unsupported);
  }
  const wire::Token& token = *parsed.token;
  if (token.direction != (exchange.s3.is_put() ? wire::Direction::put : wire::Direction::get)) {
    refuse_typed(ErrorCode::malformed, "The token's direction is not the request's.");
  }
  const auto session = session_of(exchange, token.session);
  if (!session) refuse_typed(ErrorCode::unknown_session);
  if (!session->start(token.sequence)) refuse_typed(ErrorCode::spent);
  exchange.running_token = std::make_unique<RunningToken>(session, token.sequence);
  if (has_expired(token)) refuse_typed(ErrorCode::expired);
  if (!token.dc && !(exchange.connection = session->connection(token.connection))) {
    refuse_typed(ErrorCode::connection_lost);
  }
  exchange.admitted = true;
  if (wire::has_guard(exchange.request)) exchange.request.headers.erase("content-md5");
}

bool can_reach(const Exchange& exchange) {
  const auto& token = exchange.parsed.token;
  if (!token || (exchange.parsed.is_ow1() && !exchange.admitted)) return false;
  return !token->dc || (exchange.backend.offers_transport("dc") && exchange.backend.mover.device_for(*token->dc, true));
}

bool Backend::offers_feature(std::string_view feature) const {
  const bool has_rc = mover.has_devices() && std::ranges::count(policy.transports, "rc") > 0;
  return std::ranges::count(policy.features, feature) > 0 && (feature != "rc" || has_rc);
}

bool Backend::offers_transport(std::string_view transport) const {
  return transport == "rc" ? offers_feature("rc") : mover.has_dc() && std::ranges::count(policy.transports, "dc") > 0;
}

void inspect(Exchange& exchange, const std::vector<wire::Credentials>& known) {
  const trace::Request& request = exchange.request;
  exchange.s3 = wire::classify(request);
  if (exchange.s3.operation == wire::Operation::control) {
    const bool is_control = request.method == "POST" && request.target == wire::control_path;
    if (is_control && exchange.backend.offers_feature("hello")) {
      exchange.message = wire::parse_message(request.body);
    } else {
      exchange.s3.operation = wire::Operation::other;
    }
  }
  if (exchange.s3.is_transfer()) exchange.parsed = wire::token_of(request);
  if (const auto reading = wire::reading_in(exchange.message.body)) exchange.parsed = wire::parse_token(reading->token);
  const auto authorization = wire::parse_authorization(request).value_or(wire::Authorization{});
  const auto signer = std::ranges::find(known, authorization.access_key, &wire::Credentials::access_key);
  exchange.access_key = authorization.access_key;
  exchange.verification = wire::verify(request, signer == known.end() ? known.front() : *signer, std::time(nullptr));
  exchange.region = known.back().region;
  // A client asks for a bucket's location in order to learn the region.
  exchange.is_for_right_region =
      authorization.region.empty() || authorization.region == exchange.region || exchange.s3.query.contains("location");
  const bool is_guest = !exchange.access_key.empty() && exchange.access_key == exchange.backend.guest;
  exchange.is_permitted = !is_guest || reads_public_bucket(exchange);
  exchange.token_is_signed = authorization.covers(wire::token_header);
  exchange.body_hash_is_right = has_right_body_hash(exchange);
}

void authenticate(const Exchange& exchange) {
  switch (exchange.verification) {
    case wire::Verification::anonymous:
      if (reads_public_bucket(exchange)) break;
      refuse(403, "AccessDenied");
    case wire::Verification::unknown_key: refuse(403, "InvalidAccessKeyId");
    case wire::Verification::wrong: refuse(403, "SignatureDoesNotMatch");
    case wire::Verification::expired: refuse(403, "RequestTimeTooSkewed");
    case wire::Verification::valid:
      if (exchange.is_for_right_region) break;
      refuse(400, "AuthorizationHeaderMalformed", "The signature is for another region than this server's.");
  }
  if (exchange.s3.is_transfer() && exchange.parsed.kind != TokenKind::absent && !exchange.token_is_signed) {
    refuse(403, "AccessDenied", "x-amz-rdma-token is not among the signed headers.");
  }
  if (!exchange.body_hash_is_right) refuse(400, "XAmzContentSHA256Mismatch");
}

void admit(Exchange& exchange) {
  const wire::ParsedToken& parsed = exchange.parsed;
  if (parsed.kind == TokenKind::absent || !exchange.s3.is_transfer()) return;
  if (parsed.is_ow1() && exchange.backend.offers_feature("token")) admit_ow1(exchange);
  if (parsed.kind == TokenKind::malformed && !exchange.declined) refuse(400, "InvalidRDMAToken", parsed.problem);
  exchange.declined = exchange.declined || !can_reach(exchange);
  if (!exchange.declined) exchange.token = parsed.token;
}

void authorize(const Exchange& exchange) {
  if (!exchange.is_permitted) refuse(403, "AccessDenied");
}

std::shared_ptr<Session> session_of(const Exchange& exchange, const std::string& name) {
  auto session = exchange.backend.sessions.find(name);
  return session && session->access_key == exchange.access_key ? session : nullptr;
}

void run_to_completion(Exchange& exchange, Transfer& transfer) { exchange.backend.mover.run(transfer); }

trace::Content move_payload(Exchange& exchange, Transfer transfer) {
  auto& running = exchange.running_token;
  exchange.backend.policy.on_plan(exchange, transfer);
  transfer.channel = exchange.connection;
  if (running) transfer.may_post = [&] { return !running->session->is_fenced(running->sequence); };
  exchange.backend.policy.run_transfer(exchange, transfer);
  if (running) running->failed = transfer.left_in_doubt;
  exchange.backend.policy.on_moved(exchange, transfer);
  if (transfer.end == Transfer::End::stopped) refuse_typed(ErrorCode::fenced);
  if (transfer.end == Transfer::End::failed) {
    if (exchange.connection) refuse_typed(ErrorCode::connection_lost);
    refuse(500, "RDMATransferFailed");
  }
  return transfer.bytes;
}

void add_success_reply(trace::Response& response, std::uint64_t count) {
  response.headers.set(wire::reply_header, std::to_string(response.status));
  response.headers.set(wire::count_header, std::to_string(count));
}

trace::Response decline() {
  trace::Response response = wire::error_response(501, "RDMANotSupported");
  response.headers.set(wire::reply_header, "501");
  return response;
}

}  // namespace objwire::peers
