// The rules of spec/declines.md: what a server owes a request whose token it does not use.
#include "rules/common.hpp"

namespace objwire::judge {
namespace {

std::string harm_of_empty_put(const Model& model, const View& put) {
  const bool was_audited = put.audit != nullptr && put.audit->ok() && put.s3.operation == Operation::put_object;
  if (!was_audited || !put.audit->x.response->body.empty()) return "so it took the request for an empty payload";
  const Version& old = *model.history.visible(put.s3.key, put.x.sent, put.x.sent - 1).front();
  if (old.content.empty()) return "and stored an empty object";
  return fmt::format("and the body-less PUT emptied an object that held {} bytes", old.content.size());
}

}  // namespace

static Ruling check_dec_1(const Model& model, const View& request) {
  // How a server that knows no tokens copes with a race is a matter of plain S3.
  const Delivery* delivery = lookup(model.deliveries, request);
  if (model.trace.server_ignores_tokens && delivery != nullptr && delivery->raced) return no_occasion();
  return request.by_rdma() ? no_occasion() : must_deliver(model, request).as_symptom();
}
const Checker DEC_1({.needs = stored_object, .yields_to = {&CON_1, &CON_3}}, check_dec_1);

static Ruling check_dec_2(const Model& model, const View& request) {
  if (!request.s3.is_put() || request.outcome != Outcome::declined) return no_occasion();
  return must_leave_right_object(model, request);
}
const Checker DEC_2({.needs = stored_object, .yields_to = {&HEL_6, &OWT_3, &OWT_6, &OWT_11, &OWT_12}}, check_dec_2);

static Ruling check_dec_3(const Model& model, const View& request) {
  if (!request.has_token() || !request.s3.is_put() || !request.x.response || !request.x.request.body.empty())
    return no_occasion();
  if (request.token.token && request.window_size() == 0) return no_occasion();
  if (request.outcome != Outcome::ignored) return held();
  return broken("the server ignored the token, answered with {}, {}", request.answer(),
                harm_of_empty_put(model, request))
      .shown_at(request.x.answered);
}
const Checker DEC_3({.needs = http, .yields_to = {&REP_1}}, check_dec_3);

}  // namespace objwire::judge
