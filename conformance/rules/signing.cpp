// The rules of spec/signing.md: who may make a server use a token.
#include "rules/common.hpp"
#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::judge {

static Ruling check_auth_1(const Model&, const View& request) {
  if (!request.offers_transfer() || request.x.signing == Signing::superseded) return no_occasion();
  if (request.x.signing == Signing::token_unsigned) return broken("the token is not among the signed headers");
  if (request.x.signing == Signing::anonymous) return broken("it has no Authorization header");
  if (request.x.signing != Signing::valid) return broken("its signature does not verify");
  const auto hash = request.asked_with(wire::payload_hash_header);
  if (hash == wire::unsigned_payload || hash == wire::empty_hash) return held();
  return broken("the payload hash is {}", wire::printable(hash.value_or("missing")));
}
const Checker AUTH_1({.needs = http, .needs_to_hold = whole_case}, check_auth_1);

static Ruling check_auth_2(const Model& model, const View& request) {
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

static Ruling check_sec_1(const Model&, const View& request) {
  const auto exposed = std::ranges::find_if(request.accesses, &Access::from_exposed_memory);
  if (exposed == request.accesses.end()) return held_if(!request.accesses.empty());
  return broken("the server's own buffer permits remote access").shown_by(*exposed);
}
const Checker SEC_1({.needs = access_log}, check_sec_1);

}  // namespace objwire::judge
