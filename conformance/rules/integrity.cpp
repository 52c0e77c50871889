// The rules of spec/integrity.md: checksums and ETags.
#include "model/slices.hpp"
#include "rules/common.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

Ruling compare_reported_checksums(const View& request, const Content& payload) {
  Ruling ruling;
  for (const auto& kind : wire::checksum_kinds) {
    const auto value = request.answered_with(kind.header);
    if (!value) continue;
    const std::string right = wire::checksum(kind.name, payload);
    if (*value != right)
      return broken("{} is {}, and the payload's is {}", kind.header, wire::printable(*value), right)
          .shown_at(request.x.answered);
    ruling = held();
  }
  return ruling;
}

// The checksum that the upload of a call declared, in lower case; empty for none.
std::string declared_checksum(const CallView& call) {
  const auto create = std::ranges::find(call.requests, Operation::create_upload,
                                        [](const View* request) { return request->s3.operation; });
  return create == call.requests.end() ? ""
                                       : trace::lower((*create)->asked_with("x-amz-checksum-algorithm").value_or(""));
}

}  // namespace

static Ruling check_sum_1(const Model& model, const View& request) {
  const View* twin = transfer_twin(model, request);
  if (twin == nullptr || !request.s3.is_put() || twin->status() != 400 || !has_checksum(request)) return no_occasion();
  return request.by_rdma() ? broken("{}", contrast(request)).shown_at(twin->x.answered)
                           : held_if(was_turned_away(request));
}
const Checker SUM_1({.needs = plain_request}, check_sum_1);

// That a right checksum is accepted shows nothing, since the server may not look at it.
static Ruling check_sum_2(const Model& model, const View& request) {
  if (request.s3.is_put() && request.status() == 400 && has_checksum(request)) return must_serve(model, request);
  if (const auto payload = request.is_rdma_put() ? payload_of(request) : std::nullopt)
    return compare_reported_checksums(request, *payload);
  const Version* version = version_read_by(model, request);
  if (version == nullptr || request.status() != 200 || !version->part_sizes.empty()) return no_occasion();
  return compare_reported_checksums(request, version->content).as_symptom();
}
const Checker SUM_2({.needs = plain_request | stored_object, .yields_to = {&TOK_3, &PATH_2, &AUTH_5}}, check_sum_2);

static Ruling check_sum_3(const Model& model, const View& request) {
  if (request.offers_transfer() && request.by_rdma() && !request.answered_with("etag"))
    return broken("the success reply has no ETag");
  return must_have_its_etag(model, request);
}
const Checker SUM_3({.needs = http, .needs_to_hold = stored_object, .yields_to = {&CON_3}}, check_sum_3);

static Ruling check_sum_4(const Model& model, const View& request) {
  const CallView* call = model.facts.call_of(request);
  if (call == nullptr || !request.s3.is_put()) return no_occasion();
  const std::string declared = request.s3.operation == Operation::upload_part ? declared_checksum(*call) : "";
  Ruling ruling;
  for (const auto& kind : wire::checksum_kinds) {
    const auto value = checksum_of(request, kind.header);
    if (!value && !request.asked_with("x-amz-trailer") && declared == kind.name)
      return broken("the upload declared {}, and this part has no such checksum", declared);
    if (!value || !request.has_token()) continue;
    // The suite's own server verifies every kind.
    if (request.by_rdma()) ruling = model.trace.judge_server ? no_evidence() : held();
    if (request.status() != 400) continue;
    const auto slices = possible_slices(*call, request);
    const auto matches = [&](const Content& slice) { return wire::checksum(kind.name, slice) == *value; };
    if (!slices.empty() && std::ranges::none_of(slices, matches))
      return broken("{} is {}, which is not the payload's", kind.header, wire::printable(*value));
  }
  return ruling;
}
const Checker SUM_4({.needs = calls}, check_sum_4);

static Ruling check_sum_5(const Model&, const View& request) {
  if (!request.has_token() || !request.s3.is_put()) return no_occasion();
  return has_checksum(request) ? held() : broken("it has a token and no checksum");
}
const Checker SUM_5({.needs = http}, check_sum_5);

static Ruling check_sum_6(const Model& model, const CallView& call) {
  const auto reports_checksum = [](const View* request) {
    return request->is_rdma_get() && request->answered_with("x-amz-checksum-crc32");
  };
  if (call.call.link_down || std::ranges::none_of(call.transfers, reports_checksum) || !is_feasible(model, call))
    return no_occasion();
  const auto is_completed_get = [](const CallView& other) { return other.is_get() && other.call.completed(); };
  const auto is_fine = [&](const View* request) { return went_well(model, call, *request); };
  if (std::ranges::none_of(model.facts.calls, is_completed_get) || !std::ranges::all_of(call.requests, is_fine))
    return no_occasion();
  return must_complete(call, "every request succeeded, yet");
}
const Checker SUM_6({.needs = calls | stored_object, .yields_to = {&CON_6}}, check_sum_6);

static void check_sum_7(const Model& model, Rulings& out) {
  for (const CallView& call : model.facts.calls) {
    std::string kind;
    for (const View* request : call.requests) {
      if (request->s3.operation == Operation::create_upload) kind = wire::listed_checksum(request->x.request);
      if (request->s3.operation != Operation::complete_upload || kind.empty()) continue;
      const auto parts = wire::parse_completion(request->x.request.body);
      const auto bare = std::ranges::find_if(parts, [&](const auto& part) { return !part.checksums.contains(kind); });
      out.add(*request, bare == parts.end() ? held()
                                            : broken("the upload declared {}, and part {} is listed without it",
                                                     wire::printable(kind), bare->number));
    }
  }
}
const Checker SUM_7({.needs = calls, .is_refused_by_s3 = true}, check_sum_7);

// A client that fails every GET shows nothing by failing this one.
static Ruling check_sum_8(const Model& model, const CallView& call) {
  if (!call.call.verify || !call.call.object_damaged || !call.call.result) return no_occasion();
  if (call.call.range || call.call.part_number != 0) return no_occasion();
  if (call.call.completed())
    return broken("the object does not match its stored checksum, yet the call completed").shown_at(call.call.ended);
  const auto verified = [](const CallView& other) { return other.call.verify && other.call.completed(); };
  return held_if(std::ranges::any_of(model.facts.calls, verified));
}
const Checker SUM_8({.needs = calls}, check_sum_8);

}  // namespace objwire::judge
