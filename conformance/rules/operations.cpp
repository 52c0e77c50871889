// The rules of spec/operations.md: which requests move a payload, errors, and sizes.
#include "rules/common.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

constexpr std::uint64_t two_to_32 = 1ULL << 32;

bool is_metadata(const std::string& name) {
  return name.starts_with("x-amz-meta-") || name.starts_with("x-amz-server-side-encryption") ||
         name.starts_with("x-amz-object-lock-") || name == "x-amz-tagging-count" || name == "content-type" ||
         name == "cache-control" || name == "content-encoding" || name == "content-disposition";
}

Ruling compare_metadata(const View& request, const View& with_token, const View& without) {
  if (!with_token.ok() || !without.ok()) return no_occasion();
  bool compared = false;
  for (const auto& [name, value] : without.x.response->headers.fields) {
    // Of a PUT, only what it set: servers guess the rest from the bytes.
    const std::string lower = trace::lower(name);
    const bool was_set = request.asked_with(lower == "x-amz-tagging-count" ? "x-amz-tagging" : lower).has_value();
    if (!is_metadata(lower) || (request.s3.is_put() && !was_set)) continue;
    compared = true;
    const auto seen = with_token.answered_with(name);
    if (seen == without.answered_with(name)) continue;
    return broken("{} is {} with a token, and \"{}\" without", wire::printable(name),
                  seen ? '"' + wire::printable(*seen) + '"' : "missing", wire::printable(value))
        .shown_at(with_token.x.answered)
        .shown_at(without.x.answered);
  }
  return held_if(compared);
}

Ruling compare_with_twin(const Model& model, const View& request) {
  const View* twin = comparable_twin(model, request);
  if (twin == nullptr || request.outcome == Outcome::busy) return no_occasion();
  if (request.status() != twin->status()) return broken("{}", contrast(request));
  const bool is_head = request.x.request.method == "HEAD";
  if (is_head && request.answered_with("content-length") != twin->answered_with("content-length"))
    return broken("the Content-Length differs from that of a HEAD without the token");
  return held();
}

bool is_named_by_a_call(const Model& model, const std::string& key) {
  return std::ranges::any_of(model.trace.calls, [&](const trace::Call& call) {
    return call.key == key || std::ranges::count(call.objects, key, &trace::ObjectName::key) > 0;
  });
}

Ruling check_wrapping(const trace::Call& call, const View& request) {
  const auto text = request.asked_with("range");
  const auto range = wire::parse_range(text.value_or(""));
  const bool overflows =
      call.range && call.range->length > 0 && call.range->length - 1 > UINT64_MAX - call.range->offset;
  const bool truncated =
      call.range && call.range->offset >= two_to_32 && range && range->first == call.range->offset % two_to_32;
  if ((text && !range) || truncated || (overflows && (!range || range->first != call.range->offset)))
    return broken("the Range is {}", wire::printable(text.value_or("missing")));
  const bool offers_whole_buffer =
      request.token.kind == TokenKind::text && !call.range && !range && request.s3.operation != Operation::upload_part;
  if (offers_whole_buffer && call.capacity >= two_to_32 && request.window_size() == call.capacity % two_to_32)
    return broken("the buffer has {} bytes, and the token's size is {}", call.capacity, request.window_size());
  return no_occasion();
}

}  // namespace

static Ruling check_ops_1(const Model& model, const View& request) { return must_serve(model, request); }
// Only the emulated NIC can offer a window past a server's size limit without pinning that much memory.
const Checker OPS_1({.needs = plain_request,
                     .needs_to_hold = nic_faults,
                     .yields_to = {&TOK_3, &PATH_2, &AUTH_5, &SUM_2, &CON_2, &PATH_1, &CON_5}},
                    check_ops_1);

static Ruling check_ops_2(const Model& model, const View& request) {
  if (!request.has_token() || request.s3.is_transfer()) return no_occasion();
  const Ruling access = must_not_act(model, request, "this is not a transfer operation");
  return either(either(access, compare_with_twin(model, request)), must_leave_right_object(model, request));
}
const Checker OPS_2({.needs = http, .needs_to_hold = plain_request}, check_ops_2);

static Ruling check_ops_3(const Model& model, const View& request) {
  const View* twin = transfer_twin(model, request);
  if (twin == nullptr || !request.by_rdma()) return no_occasion();
  if (twin->outcome == Outcome::refused) return broken("{}", contrast(request)).shown_at(twin->x.answered);
  if (request.s3.is_get()) return compare_metadata(request, request, *twin);
  if (request.audit == nullptr || twin->audit == nullptr) return no_occasion();
  const auto came_between = [&](const View& other) {
    const bool writes = other.x.request.method != "GET" && other.x.request.method != "HEAD";
    return writes && &other != &request && &other != twin && other.s3.key == request.s3.key &&
           other.x.answered > std::min(twin->x.sent, request.x.sent) && other.x.sent < request.audit->x.answered;
  };
  if (std::ranges::any_of(model.facts.served, came_between)) return no_occasion();
  return compare_metadata(request, *request.audit, *twin->audit);
}
const Checker OPS_3({.needs = plain_request, .yields_to = {&SUM_1}}, check_ops_3);

static Ruling check_ops_4(const Model& model, const View& request) {
  // A command may read another key of its own accord, for example to learn whether the endpoint takes tokens.
  const bool is_own_read = request.s3.is_get() && !model.has(caller_buffer);
  if (request.s3.is_transfer() && !is_own_read && !is_named_by_a_call(model, request.s3.key))
    return broken("no call asked for this key: {}", wire::printable(request.x.request.target));
  Ruling ruling;
  for (const CallView& call : model.facts.calls) {
    if (std::ranges::count(call.requests, &request) == 0) continue;
    const bool lacks_checksum = request.s3.operation == Operation::put_object && !call.call.checksum.empty() &&
                                !request.asked_with("x-amz-trailer") &&
                                !checksum_of(request, wire::find_checksum(call.call.checksum)->header);
    if (lacks_checksum)
      return broken("the caller asked for a {} checksum, and the request has none", call.call.checksum);
    if (const auto missing = omission(call, request))
      return broken("the request lacks {} that the caller gave", *missing).as_symptom();
    ruling = held_if(request.s3.is_transfer());
  }
  return ruling;
}
const Checker OPS_4({.needs = calls, .yields_to = {&FALL_1}}, check_ops_4);

static Ruling check_ops_5(const Model&, const View& request) {
  if (!request.has_token() || !request.s3.is_put()) return no_occasion();
  if (const auto length = request.asked_with("content-length"); length != "0")
    return broken("Content-Length is {}", wire::printable(length.value_or("missing")));
  const bool is_chunked = request.asked_with("transfer-encoding") ||
                          request.asked_with("x-amz-decoded-content-length") ||
                          request.asked_with("content-encoding").value_or("").find("aws-chunked") != std::string::npos;
  return is_chunked ? broken("it has the headers of a chunked body") : held();
}
const Checker OPS_5({.needs = http}, check_ops_5);

static Ruling check_ops_6(const Model&, const View& request) {
  if (request.s3.is_transfer() || request.s3.operation == Operation::control) return no_occasion();
  return request.has_token() ? broken("it has a token") : held();
}
const Checker OPS_6({.needs = http}, check_ops_6);

static Ruling check_err_1(const Model& model, const View& request) {
  if (model.history.aborted_by_race(request)) return no_occasion();
  if (request.x.problem) return broken("{}", *request.x.problem);
  return held_if((request.has_token() || request.reading) && request.x.response);
}
const Checker ERR_1({.needs = whole_case, .yields_to = {&FEN_4, &QUE_2}, .crash_or_hang = true}, check_err_1);

static Ruling check_err_2(const Model& model, const View& request) {
  if (!request.offers_transfer() || !request.by_rdma() || !request.x.window) return no_occasion();
  const bool is_get = request.s3.is_get();
  const std::uint64_t length = is_get ? payload_length(model, request).value_or(0) : request.window_size();
  if (length == 0 || length > request.window_size()) return no_occasion();
  const auto unmoved = [&](std::uint64_t byte) {
    return broken("the server answered with {}, but no successful {} byte {}", request.answer(),
                  is_get ? "WRITE placed" : "READ fetched", byte)
        .shown_at(request.x.answered);
  };
  if (const auto gap = model.facts.first_unmoved(request, length)) return unmoved(*gap);
  // Without the log, it is still known that the window could not be reached.
  const Delivery* delivery = lookup(model.deliveries, request);
  if (!request.x.window->usable && (!is_get || (delivery != nullptr && delivery->wrong)))
    return unmoved(length - 1).as_symptom();
  return model.has(access_log) ? held() : no_evidence();
}
const Checker ERR_2({.needs = http, .needs_to_hold = memory, .yields_to = {&ORD_1, &AUTH_2}}, check_err_2);

static Ruling check_err_3(const Model& model, const View& request) {
  const View* twin = transfer_twin(model, request);
  if (twin == nullptr || twin->outcome != Outcome::refused) return no_occasion();
  // The server may find one of these before it finds what S3 refuses.
  if (is_spoiled(request) || request.x.signing == Signing::token_unsigned || request.token.kind == TokenKind::long_text)
    return no_occasion();
  // The bucket or the upload has gone while the window was read, and ORD-3 then forbids a 404.
  if (request.s3.is_put() && twin->status() == 404 && request.touch()) return no_occasion();
  if (was_turned_away(request) && request.status() != twin->status())
    return broken("{}", contrast(request)).shown_at(twin->x.answered);
  return held_if(was_turned_away(request) || request.outcome == Outcome::declined);
}
const Checker ERR_3({.needs = plain_request}, check_err_3);

static Ruling check_err_4(const Model& model, const View& request) {
  if (!request.s3.is_put() || request.outcome == Outcome::declined) return no_occasion();
  const bool was_cut = read_was_short(model.facts, request);
  if (request.ok() && !was_cut) return no_occasion();
  const trace::PlainFaults& plain = model.trace.plain_faults;
  const bool cut_body_damages =
      request.s3.operation == Operation::upload_part ? plain.cut_part_damages : plain.cut_put_damages;
  return must_leave_right_object(model, request).also_plain(was_cut && !request.ok() && cut_body_damages);
}
const Checker ERR_4({.needs = stored_object,
                     .needs_to_hold = nic_faults,
                     .yields_to = {&HEL_6, &OWT_3, &OWT_6, &OWT_11, &OWT_12}},
                    check_err_4);

static Ruling check_err_5(const Model&, const CallView& call) {
  return call.call.problem ? broken("{}", *call.call.problem).shown_at(call.call.ended) : held();
}
const Checker ERR_5({.needs = calls, .crash_or_hang = true}, check_err_5);

static Ruling check_err_6(const Model& model, const CallView& call) {
  if (!call.call.result || (!call.is_get() && !call.is_put())) return no_occasion();
  if (call.call.completed()) {
    for (const View* request : relied_on(call)) {
      if (request->outcome == Outcome::refused)
        return broken("the call reported success after {}", request->answer()).shown_at(request->x.answered);
    }
    return no_occasion();
  }
  if (call.requests.empty() || call.call.cut_off) return no_occasion();
  const unsigned status = call.requests.front()->status();
  const auto is_alike = [&](const View* request) {
    return request->outcome == Outcome::refused && request->status() == status;
  };
  // A 400 may be a server's way to decline.
  if (status == 400 || !std::ranges::all_of(call.requests, is_alike)) return no_occasion();
  const trace::Call::Result& result = *call.call.result;
  if (result.outcome != "declined" && (!model.declares("status") || result.status == status)) return held();
  return broken("the server answered {}, and the call reported {} with status {}", status, call.report(), result.status)
      .shown_at(call.call.ended);
}
const Checker ERR_6({.needs = calls}, check_err_6);

static Ruling check_size_1(const Model&, const View& request) {
  if (!request.offers_transfer() || !request.token.token) return no_occasion();
  return request.window_size() == 0 ? broken("the token's size is 0") : held();
}
const Checker SIZE_1({.needs = http, .yields_to = {&TOK_1}}, check_size_1);

static void check_size_2(const Model& model, Rulings& out) {
  for (const CallView& view : model.facts.calls) {
    const trace::Call& call = view.call;
    const bool is_at_edge =
        call.capacity >= two_to_32 || (call.range && (call.range->offset >= two_to_32 || call.range->length == 0));
    out.add(view, held_if(is_at_edge && call.result));
    for (const View* request : view.transfers) out.add(*request, check_wrapping(call, *request));
  }
}
const Checker SIZE_2({.needs = calls, .needs_to_hold = nic_faults}, check_size_2);

static Ruling check_size_3(const Model& model, const CallView& call) {
  const Payload* payload = lookup(model.payloads, call);
  const auto is_ranged = [](const View* request) { return request->asked_with("range").has_value(); };
  const bool raced = call.is_get() && call.transfers.size() > 1 && std::ranges::any_of(call.transfers, is_ranged) &&
                     model.history.contended(call.call.key, call.call.began, call.call.ended);
  if (!raced || !call.call.result) return no_occasion();
  if (payload == nullptr) return held_if(!call.call.completed());
  if (!payload->wrong) return held();
  return broken("the call reported success, but {}", *payload->wrong)
      .shown_at(call.call.ended)
      .as_symptom()
      .unless_server_at_fault();
}
const Checker SIZE_3({.needs = calls | stored_object}, check_size_3);

}  // namespace objwire::judge
