// One object request: tokens, retries and fallback.
#include "bindings/cuobject/reply.hpp"
#include "peers/client/client.hpp"
#include "wire/text.hpp"

namespace objwire::peers {
namespace {

using control::ErrorCode;
using wire::Outcome;

constexpr unsigned longest_backoff_ms = 35;
constexpr std::uint64_t largest_request = 1 << 30;
constexpr std::uint64_t default_piece = 256 << 20;

trace::Request with_token(trace::Request request, Offer& offer) {
  if (offer.session) request.headers.set(wire::instance_header, offer.session->welcome.instance);
  if (offer.session && request.method == "PUT") {
    offer.token.content_md5 = wire::from_base64(request.headers.get("content-md5").value_or("")).value_or("");
    request.headers.set("Content-MD5", std::string(wire::put_guard));
  }
  request.headers.set(wire::token_header, offer.session ? wire::to_ow1(offer.token) : wire::to_text(offer.token));
  return request;
}

io::Address address_of(const adapter::ClientT& settings) {
  io::Address address = io::Address::parse_url(settings.endpoint);
  address.ca_file = settings.ca_file;
  return address;
}

bool is_consistent_success(const trace::Request& request, const Offer& offer) {
  return wire::outcome_of(offer.response) == Outcome::rdma &&
         !wire::inconsistency(request, offer.token.size(), *offer.response);
}

}  // namespace

std::shared_ptr<Client> standard_client(const ClientSetup& setup) { return std::make_shared<Client>(setup); }

Client::Client(const ClientSetup& setup)
    : settings_(setup.settings),
      policy_(setup.policy),
      endpoint_{address_of(settings_), setup.credentials, policy_, settings_.region},
      paths_(setup.devices),
      memory_(policy_),
      extensions_(endpoint_, settings_.extensions),
      support_is_proven_(!may_fall_back()) {}

void Client::register_buffer(std::span<char> buffer) {
  const Path* path = paths_.choose();
  if (path == nullptr) throw Failure{"no RDMA link is up"};
  memory_.add_standing(buffer, path->device);
}

std::uint64_t Client::piece_size(std::uint64_t total) const {
  if (!settings_.part_size) return total > largest_request ? default_piece : largest_request;
  if (*settings_.part_size == 0) throw Failure{"the part size is 0"};
  return std::min(*settings_.part_size, largest_request);
}

std::optional<Client::Next> Client::prepare(Call& call, const trace::Request& plain, std::span<char> memory,
                                            Offer& offer) {
  const auto session = extensions_.session(call);
  if (session) note_support();
  if (!support_is_proven_ && wire::classify(plain).operation == wire::Operation::put_object) return Next::fall_back;
  if ((offer.path = paths_.choose()) == nullptr) return Next::fall_back;
  if (session && extensions_.may_use(*session, "token")) offer.session = session;
  const auto offered = [&](const char* name) { return wire::offers_transport(session->welcome, name); };
  const bool has_dc = settings_.transport != "rc" && offer.path->device->has_dc() && (!session || offered("dc"));
  const bool has_rc =
      settings_.transport != "dc" && offer.session && extensions_.may_use(*session, "rc") && offered("rc");
  if (has_dc && !(has_rc && prefers_rc_)) {
    offer.token.dc = paths_.dc_address(*offer.path);
  } else if (has_rc) {
    offer.connection = extensions_.connection(call, *session, *offer.path);
    if (!offer.connection) return session->ended ? Next::retry : after_failed_transfer(offer);
    offer.token.connection = offer.connection->number;
  } else {
    return Next::fall_back;
  }
  offer.window = memory_.open(call, memory, offer.path->device);
  offer.token.segments = {offer.window.segment};
  if (offer.session) {
    offer.token.direction = call.is_get ? wire::Direction::get : wire::Direction::put;
    offer.token.session = session->welcome.session;
    offer.token.sequence = ++session->last_sequence;
  }
  return std::nullopt;
}

void Client::release(const Call& call, const trace::Request& request, Offer& offer) {
  offer.in_doubt = offer.session ? !is_consistent_success(request, offer)
                                 : wire::leaves_in_doubt(request, offer.token.size(), offer.response);
  release(call, offer);
}

void Client::release(const Call& call, Offer& offer) {
  offer.revoked_meanwhile = memory_.is_revoked(offer.window);
  offer.revoke = offer.in_doubt || !offer.window.standing;
  policy_.on_release(call, offer);
  if (!offer.revoke) return memory_.keep(offer.window);
  const bool can_fence = offer.window.standing && offer.session && extensions_.may_use(*offer.session, "fence");
  if (offer.revoked_meanwhile || (can_fence && extensions_.fence_is_clean(*offer.session, offer.token.sequence)))
    return;
  memory_.revoke(offer.window);
}

Client::Next Client::after_failed_transfer(const Offer& offer) {
  // CON-6: another call revoked the registration that this one shared, so the path is not to blame.
  if (offer.revoked_meanwhile) return Next::retry;
  paths_.note_failure(*offer.path);
  prefers_rc_ = offer.token.dc.has_value();
  return Next::retry_after_failure;
}

Client::Next Client::next_step(const trace::Request& request, const Offer& offer) {
  if (!offer.response) return Next::retry_after_failure;
  const trace::Response& response = *offer.response;
  if (response.headers.has(wire::reply_header)) note_support();
  if (is_consistent_success(request, offer)) return Next::deliver;
  const auto code = offer.session ? wire::typed_error_of(response) : std::nullopt;
  const Outcome outcome = wire::outcome_of(response);
  if (code == ErrorCode::unknown_session) offer.session->ended = true;
  if (code == ErrorCode::connection_lost && offer.connection) offer.connection->lost = true;
  if (code == ErrorCode::unknown_session || code == ErrorCode::spent || code == ErrorCode::expired) return Next::retry;
  if (code == ErrorCode::connection_lost || (!code && outcome == Outcome::failed)) return after_failed_transfer(offer);
  if (code || wire::is_guard_refusal(request, response)) return Next::fall_back;
  if (outcome == Outcome::refused || (outcome == Outcome::declined && response.status == 304))
    throw Failure::of(response);
  if (outcome != Outcome::declined && outcome != Outcome::ignored) return Next::retry_after_failure;
  if (outcome == Outcome::declined) after_decline(offer);
  const bool has_payload = request.method == "GET" && response.ok();
  const bool takes_body = response.body.empty() || (may_fall_back() && policy_.uses_in_band_body);
  return has_payload && takes_body ? Next::deliver : Next::fall_back;
}

Client::Next Client::attempt(Call& call, const trace::Request& plain, std::span<char> memory, Offer& offer) {
  try {
    if (const auto instead = prepare(call, plain, memory, offer)) return *instead;
  } catch (const io::Error&) {
    return Next::fall_back;
  }
  policy_.on_offer(call, offer);
  const trace::Request request = with_token(plain, offer);
  call.check();
  ++call.tokens_sent;
  offer.response = endpoint_.send(call, request);
  release(call, request, offer);
  return next_step(request, offer);
}

Delivery Client::transfer(Call& call, trace::Request plain, std::span<char> memory) {
  const std::uint64_t max_retries = std::uint64_t{policy_.retries_per_path} * paths_.size();
  Failure failure{"the payload could not go by RDMA", adapter::Outcome::declined};
  for (unsigned attempts = 0, failures = 0;
       !memory.empty() && attempts < policy_.max_attempts && failures <= max_retries; ++attempts) {
    Offer offer;
    const Next next = attempt(call, plain, memory, offer);
    if (next == Next::deliver) {
      const bool by_rdma = wire::outcome_of(offer.response) == Outcome::rdma;
      (by_rdma ? call.used_rdma : call.used_http) = true;
      return {*offer.response,
              by_rdma ? wire::count_of(*offer.response).value_or(memory.size()) : std::optional<std::uint64_t>()};
    }
    call.check();
    if (next == Next::fall_back) break;
    if (next == Next::retry) continue;
    failure = offer.response && !offer.response->ok() ? Failure::of(*offer.response) : Failure{"the transfer failed"};
    io::pause_for(io::Milliseconds(std::min(5 * ++failures, longest_backoff_ms)));
  }
  if (!memory.empty() && !may_fall_back()) throw failure;
  if (!call.is_get) plain.body = trace::Content::capture(memory);
  call.used_http = true;
  return {endpoint_.send_plain(call, plain)};
}

}  // namespace objwire::peers
