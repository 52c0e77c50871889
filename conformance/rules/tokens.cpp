// The rules of spec/tokens.md: which tokens a client may send, and what a server does with each kind.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

std::string defect_of(const wire::ParsedToken& token) {
  if (token.kind == TokenKind::long_text) return "it is a long token: leave out the address and size at its end";
  if (token.kind == TokenKind::upper_case) return "it has upper-case hexadecimal digits";
  return token.problem;
}

}  // namespace

static Ruling check_tok_1(const Model&, const View& request) {
  if (!request.offers_transfer()) return no_occasion();
  if (request.token.kind == TokenKind::text || request.token.is_ow1()) return held();
  return broken("the token is \"{}\": {}", request.token_text(), defect_of(request.token));
}
const Checker TOK_1({.needs = http}, check_tok_1);

static Ruling check_tok_2(const Model& model, const View& request) {
  if (request.prohibition() != Prohibition::bad_token) return no_occasion();
  return must_not_act(model, request, "the token is not valid (" + request.token.problem + ")");
}
const Checker TOK_2({.needs = http, .needs_to_hold = access_log}, check_tok_2);

static Ruling check_tok_3(const Model& model, const View& request) {
  if (request.token.kind != TokenKind::long_text || !request.s3.is_transfer()) return no_occasion();
  const bool takes_text = std::ranges::any_of(
      model.facts.served, [](const View& other) { return other.by_rdma() && other.token.kind == TokenKind::text; });
  const auto& window = request.x.window;
  const bool is_ordinary = window && !is_spoiled(request) && !window->other_family && !window->other_device &&
                           request.window_size() > 0 && request.x.signing == Signing::valid;
  const View* twin = request.twin;
  const bool fits =
      request.s3.is_put() || (twin != nullptr && twin->ok() && twin->x.response->body.size() <= request.window_size());
  if (takes_text && is_ordinary && fits && request.outcome == Outcome::declined)
    return broken("the server declined the long form of a token");
  return must_serve(model, request);
}
const Checker TOK_3({.needs = plain_request}, check_tok_3);

static Ruling check_tok_4(const Model& model, const View& request) {
  if (request.token.kind != TokenKind::unknown_scheme || !request.s3.is_transfer()) return no_occasion();
  const View* twin = comparable_twin(model, request);
  if (twin != nullptr && twin->ok() && was_turned_away(request)) return broken("{}", contrast(request));
  return held_if(request.outcome == Outcome::declined);
}
const Checker TOK_4({.needs = plain_request}, check_tok_4);

}  // namespace objwire::judge
