// The rules of spec/replies.md: what a reply says, and what a client may conclude from it.
#include "rules/common.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

// With no log, the stored object shows that the server read the window.
bool read_window_silently(const Model& model, const View& put) {
  if (!put.accesses.empty()) return true;
  if (model.has(access_log) || put.twin != nullptr || put.audit == nullptr || !put.audit->ok()) return false;
  const auto payload = payload_of(put);
  return put.s3.operation == Operation::put_object && put.x.request.body.empty() && payload && !payload->empty() &&
         put.audit->x.response->body == *payload;
}

// Whether the payload that a GET selects is known not to fit its window, which is a matter for PLC-6.
bool overflows_window(const Model& model, const View& get) { return payload_length(model, get) > get.window_size(); }

}  // namespace

static Ruling check_rep_1(const Model& model, const View& request) {
  if (!request.offers_transfer() || !request.x.response) return no_occasion();
  if (request.outcome == Outcome::invalid || (request.has_success_reply() && !request.ok()))
    return broken("the server answered with {}", request.answer()).shown_at(request.x.answered);
  if (request.outcome != Outcome::ignored) return held_if(request.by_rdma());
  if (request.s3.is_put() && read_window_silently(model, request))
    return broken("the server read the window, and answered with {}", request.answer()).shown_at(request.x.answered);
  const auto touch = request.s3.is_get() && request.x.response->body.empty() ? request.touch() : std::nullopt;
  if (!touch) return no_occasion();
  return broken("the server {}, and answered with {}", *touch, request.answer()).shown_at(request.x.answered);
}
const Checker REP_1({.needs = http, .needs_to_hold = memory}, check_rep_1);

static Ruling check_rep_2(const Model& model, const View& request) {
  if (request.is_rdma_put()) {
    if (const auto wrong = request.inconsistency()) return broken("{}", *wrong).shown_at(request.x.answered);
    return held_if(request.has_count());
  }
  if (!request.is_rdma_get() || !request.x.window || overflows_window(model, request)) return no_occasion();
  const Delivery* delivery = lookup(model.deliveries, request);
  if (delivery == nullptr) return request.count() ? no_evidence() : broken("the count is {}", request.count_text());
  const std::uint64_t length = delivery->selection.span.length;
  if (request.count() == length) return held();
  return broken("the count is {}, and the payload has {} bytes", request.count_text(), length)
      .shown_at(request.x.answered);
}
const Checker REP_2({.needs = http, .needs_to_hold = stored_object}, check_rep_2);

static Ruling check_rep_3(const Model&, const View& request) {
  if (!request.is_rdma_get()) return no_occasion();
  if (const auto length = request.answered_with("content-length"); length && wire::parse_decimal(*length) != 0U)
    return broken("the success reply has Content-Length {}", wire::printable(*length));
  const Content& body = request.x.response->body;
  return body.empty() ? held() : broken("the success reply has a body of {} bytes", body.size());
}
const Checker REP_3({.needs = http}, check_rep_3);

static Ruling check_rep_4(const Model& model, const View& request) {
  if (!request.is_rdma_get() || !request.x.window || overflows_window(model, request)) return no_occasion();
  const Delivery* delivery = lookup(model.deliveries, request);
  if (delivery == nullptr) {
    // With the object unknown, the response can still contradict itself.
    const bool comparable = request.count() && request.x.response->body.empty() && !request.asked_with("if-range");
    const auto wrong = comparable ? request.inconsistency() : std::nullopt;
    return wrong ? broken("{}", *wrong).shown_at(request.x.answered) : no_evidence();
  }
  const Selection& selection = delivery->selection;
  if (request.status() != 206 && selection.whole()) return no_occasion();
  const wire::ContentRange right{selection.span, selection.version->content.size()};
  const auto given = content_range(request);
  if (request.status() == 206 && given && given->span == right.span && given->total == right.total) return held();
  return broken("status {} with Content-Range {}; expected 206 with {}", request.status(),
                wire::printable(request.answered_with("content-range").value_or("missing")),
                wire::format_content_range(right))
      .shown_at(request.x.answered);
}
const Checker REP_4({.needs = http, .needs_to_hold = stored_object}, check_rep_4);

static Ruling check_rep_5(const Model&, const View& request) {
  if (!request.is_rdma_get() || request.status() != 206) return no_occasion();
  return request.reply() == 206U ? held() : broken("the server answered with {}", request.answer());
}
const Checker REP_5({.needs = http}, check_rep_5);

static Ruling check_rep_10(const Model&, const View& request) {
  if (!request.offers_transfer() || !request.x.response || request.ok()) return no_occasion();
  if (!request.has_reply() || request.reply()) return held();
  return broken("the server answered with {}", request.answer()).shown_at(request.x.answered);
}
const Checker REP_10({.needs = http}, check_rep_10);

static Ruling check_rep_6(const Model& model, const CallView& call) {
  const auto moved_nothing = [](const View* request) {
    return request->has_token() && !request->by_rdma() && request->outcome != Outcome::refused;
  };
  if (!call.call.result || std::ranges::none_of(call.transfers, moved_nothing)) return no_occasion();
  if (!call.call.completed()) return held();
  const Payload* payload = lookup(model.payloads, call);
  for (const View* request : relied_on(call)) {
    if (!moved_nothing(request) || is_confirmed(model, call, *request)) continue;
    if (!call.is_get() || !request->ok() || request->outcome == Outcome::invalid)
      return broken("the call reported success after {}", request->answer()).shown_at(request->x.answered);
    // A body that cannot fit is a matter for PLC-7.
    if (payload == nullptr || !payload->wrong || request->x.response->body.size() > call.call.capacity) continue;
    // So is a body that was used, but is not the range that was asked for.
    const trace::Content& body = request->x.response->body;
    if (call.call.range && !body.empty() && call.call.at_return.slice(0, body.size()) == body) continue;
    return broken("the call reported success after {}, and did not use the body", request->answer())
        .shown_at(request->x.answered)
        .unless_server_at_fault();
  }
  return held();
}
const Checker REP_6({.needs = calls}, check_rep_6);

static Ruling check_rep_7(const Model&, const CallView& call) {
  const auto is_inconsistent = [](const View* request) { return request->by_rdma() && request->inconsistency(); };
  if (!call.call.result || std::ranges::none_of(call.transfers, is_inconsistent)) return no_occasion();
  if (!call.call.completed()) return held();
  for (const View* request : relied_on(call)) {
    if (!is_inconsistent(request)) continue;
    return broken("the call reported success after {}, though {}", request->answer(), *request->inconsistency())
        .shown_at(request->x.answered);
  }
  return held();
}
const Checker REP_7({.needs = calls}, check_rep_7);

static Ruling check_rep_8(const Model& model, const CallView& call) {
  if (call.call.link_down || call.call.registration_refused || !is_feasible(model, call)) return no_occasion();
  if (!std::ranges::all_of(call.requests, [&](const View* request) { return went_well(model, call, *request); }))
    return no_occasion();
  if (call.call.completed()) return held_if(std::ranges::any_of(call.transfers, &View::by_rdma));
  return must_complete(call,
                       call.requests.empty() ? "the client sent no request, and" : "every request succeeded, yet");
}
const Checker REP_8({.needs = calls | stored_object, .yields_to = {&CON_6, &SUM_6}}, check_rep_8);

static Ruling check_rep_9(const Model& model, const CallView& call) {
  const Payload* payload = lookup(model.payloads, call);
  if (payload == nullptr || !payload->length || !call.call.result->bytes) return no_occasion();
  if (call.call.result->bytes == payload->length) return held();
  return broken("it reported {} bytes, and {} were delivered", *call.call.result->bytes, *payload->length)
      .shown_at(call.call.ended)
      .unless_server_at_fault();
}
const Checker REP_9({.needs = calls | stored_object}, check_rep_9);

// The last response that can have described the object is the one that the call rests on.
static Ruling check_rep_11(const Model& model, const CallView& call) {
  const auto describes_object = [](const View* request) {
    const Operation operation = request->s3.operation;
    return operation == Operation::get_object || operation == Operation::put_object ||
           operation == Operation::complete_upload;
  };
  const auto last = std::find_if(call.requests.rbegin(), call.requests.rend(), describes_object);
  if (!call.call.completed() || last == call.requests.rend() || !(*last)->ok() || (*last)->x.disturbed)
    return no_occasion();
  const View& request = **last;
  const bool is_in_body = request.s3.operation == Operation::complete_upload;
  const std::string etag =
      is_in_body ? wire::bare_etag(wire::xml_value(request.x.response->body, "ETag")) : request.etag();
  // The ranges of one GET can come from several versions that have the same bytes.
  const auto has_reported_version = [&](const View* range) {
    return range->s3.is_get() && range->etag() == etag &&
           range->answered_with("x-amz-version-id") == call.call.result->version_id;
  };
  const std::string version = std::ranges::any_of(call.transfers, has_reported_version)
                                  ? call.call.result->version_id
                                  : request.answered_with("x-amz-version-id").value_or("");
  const auto compare = [&](const char* capability, const char* what, const std::string& given,
                           const std::string& reported) {
    if (!model.declares(capability) || given.empty() || reported == given)
      return held_if(model.declares(capability) && !given.empty());
    return broken(R"(it reported the {} "{}", and the server gave "{}")", what, wire::printable(reported),
                  wire::printable(given))
        .shown_at(request.x.answered)
        .shown_at(call.call.ended)
        .unless_server_at_fault();
  };
  return either(compare("reports_etag", "ETag", etag, wire::bare_etag(call.call.result->etag)),
                compare("reports_version", "version", version, call.call.result->version_id));
}
const Checker REP_11({.needs = calls}, check_rep_11);

}  // namespace objwire::judge
