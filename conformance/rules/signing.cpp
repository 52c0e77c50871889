// The rules of spec/signing.md: who may make a server use a token.
#include "rules/common.hpp"
#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::judge {

static Ruling must_name_region(const Model& model, const View& request) {
  const auto authorization = wire::parse_authorization(request.x.request);
  const std::string& region = model.trace.region;
  if (!authorization || region.empty()) return no_occasion();
  if (authorization->region == region) return held();
  return broken("it is signed for the region {}, and the client was given {}", wire::printable(authorization->region),
                region);
}

static Ruling check_auth_1(const Model& model, const View& request) {
  if (!request.offers_transfer() || request.x.signing == Signing::superseded) return no_occasion();
  if (request.x.signing == Signing::token_unsigned) return broken("the token is not among the signed headers");
  if (request.x.signing == Signing::anonymous) return broken("it has no Authorization header");
  if (request.x.signing != Signing::valid) return broken("its signature does not verify");
  if (Ruling region = must_name_region(model, request); region.state == RuleState::broken) return region;
  const auto hash = request.asked_with(wire::payload_hash_header);
  const bool is_presigned = !request.asked_with("authorization");
  if ((is_presigned && !hash) || hash == wire::unsigned_payload || hash == wire::empty_hash) return held();
  return broken("the payload hash is {}", wire::printable(hash.value_or("missing")));
}
const Checker AUTH_1({.needs = http, .needs_to_hold = whole_case}, check_auth_1);

static Ruling check_auth_2(const Model& model, const View& request) {
  if (const auto& decoy = request.x.decoy) {
    const auto is_in_decoy = [&](const Access* access) {
      return trace::Window{{*decoy}}.offset_of(access->remote).has_value();
    };
    const auto stray = std::ranges::find_if(request.accesses, is_in_decoy);
    if (stray == request.accesses.end()) return held_if(request.x.response.has_value());
    return broken("the server accessed the memory that an unsigned header of another dialect named").shown_by(*stray);
  }
  if (!request.has_token() || request.prohibition() != Prohibition::token_unsigned) return no_occasion();
  return must_not_act(model, request, "the token was not among the signed headers");
}
const Checker AUTH_2({.needs = http, .needs_to_hold = access_log}, check_auth_2);

static Ruling check_auth_3(const Model& model, const View& request) {
  if (!request.has_token() || request.prohibition() != Prohibition::not_authenticated) return no_occasion();
  if (request.x.signing == Signing::unknown_key) return must_not_act(model, request, "the access key does not exist");
  if (request.x.signing == Signing::expired) return must_not_act(model, request, "the signature was out of date");
  return must_not_act(model, request, "the signature was wrong");
}
const Checker AUTH_3({.needs = whole_case, .needs_to_hold = access_log}, check_auth_3);

// A private bucket refuses any anonymous request, whatever the server would do with its token.
static Ruling check_auth_4(const Model& model, const View& request) {
  if (!request.has_token() || request.prohibition() != Prohibition::anonymous) return no_occasion();
  const Ruling ruling = must_not_act(model, request, "the request was anonymous");
  const bool bucket_is_public = request.ok() || (request.twin != nullptr && request.twin->ok());
  return ruling.state == RuleState::broken || bucket_is_public ? ruling : no_occasion();
}
const Checker AUTH_4({.needs = plain_request, .needs_to_hold = access_log}, check_auth_4);

static Ruling check_auth_5(const Model& model, const View& request) {
  return request.asked_with(wire::payload_hash_header) == wire::empty_hash ? must_serve(model, request) : no_occasion();
}
const Checker AUTH_5({.needs = plain_request, .yields_to = {&TOK_3, &PATH_2}}, check_auth_5);

static void check_auth_6(const Model& model, Rulings& out) {
  std::set<std::string> keys;
  for (const View& request : model.facts.asked) {
    if (!request.offers_transfer()) continue;
    keys.insert(access_key_of(request));
    const bool is_stale = request.x.signing == Signing::superseded;
    out.add(request, is_stale ? broken("it is signed with credentials that the provider had replaced")
                              : held_if(keys.size() > 1));
  }
}
const Checker AUTH_6({.needs = calls}, check_auth_6);

static Ruling check_auth_7(const Model& model, const View& request) {
  return request.has_token() || request.s3.key.empty() ? no_occasion() : must_name_region(model, request);
}
const Checker AUTH_7({.needs = calls, .is_refused_by_s3 = true}, check_auth_7);

static Ruling check_sec_1(const Model&, const View& request) {
  const auto exposed = std::ranges::find_if(request.accesses, &Access::from_exposed_memory);
  if (exposed == request.accesses.end()) return held_if(!request.accesses.empty());
  return broken("the server's own buffer permits remote access").shown_by(*exposed);
}
const Checker SEC_1({.needs = access_log}, check_sec_1);

static Ruling check_sec_2(const Model& model, const CallView& call) {
  const trace::Trace& trace = model.trace;
  if (trace.certificate == trace::Certificate::none || !call.call.result) return no_occasion();
  const auto is_during_call = [&](trace::Stamp at) { return call.call.began < at && at < call.call.ended; };
  const bool refused = std::ranges::any_of(trace.refused_connections, is_during_call);
  if (trace.certificate == trace::Certificate::untrusted) {
    if (call.requests.empty()) return held_if(refused);
    return broken("it sent a request to a server whose certificate is not from the caller's authority")
        .shown_at(call.requests.front()->x.sent);
  }
  if (!refused || call.call.cut_off) return held_if(call.call.completed());
  // A client may also open a spare connection, but it then still sends its token.
  if (call.call.completed() && std::ranges::any_of(call.requests, &View::has_token)) return no_occasion();
  return broken("it left a connection unused whose certificate is from the caller's authority, and {}",
                call.call.completed() ? "sent no token" : "reported " + call.report())
      .shown_at(call.call.ended);
}
const Checker SEC_2({.needs = calls}, check_sec_2);

}  // namespace objwire::judge
