// The form of a client's requests, and whether they ask for what the caller did.
#include <algorithm>

#include "judge/checks.hpp"
#include "model/slices.hpp"
#include "wire/digest.hpp"
#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

constexpr std::uint64_t two_to_32 = 1ULL << 32;

void check_signature(Court& court, const View& view) {
  const auto hash = view.asked_with(wire::payload_hash_header);
  if (view.x.signing == Signing::superseded) {
    court.breach("AUTH-6", view, "it is signed with credentials that the provider had replaced");
  } else if (view.x.signing != Signing::valid) {
    court.breach("AUTH-1", view,
                 view.x.signing == Signing::token_unsigned ? "the token is not among the signed headers"
                 : view.x.signing == Signing::anonymous    ? "it has no Authorization header"
                                                           : "its signature does not verify");
  } else if (hash != wire::unsigned_payload && hash != wire::empty_hash) {
    court.breach("AUTH-1", view, "the payload hash is " + wire::printable(hash.value_or("missing")));
  }
}

void check_token_put(Court& court, const View& view) {
  if (view.asked_with("content-length") != "0") {
    court.breach("OPS-5", view,
                 "Content-Length is " + wire::printable(view.asked_with("content-length").value_or("missing")));
  }
  if (view.asked_with("transfer-encoding") || view.asked_with("x-amz-decoded-content-length") ||
      view.asked_with("content-encoding").value_or("").find("aws-chunked") != std::string::npos) {
    court.breach("OPS-5", view, "it has the headers of a chunked body");
  }
  if (std::ranges::none_of(wire::checksum_kinds,
                           [&](auto& kind) { return checksum_of(view, kind.header).has_value(); })) {
    court.breach("SUM-5", view, "it has a token and no checksum");
  }
  const CallView* call = court.facts.call_of(view);

  const bool welcomed = std::ranges::any_of(court.asked.controls,
                                            [&](auto& c) { return c.welcome() && c.view.x.answered < view.x.sent; });
  const bool proven = welcomed || std::ranges::any_of(court.facts.asked, [&](const View& earlier) {
                        return earlier.x.answered < view.x.sent && earlier.answered_with(wire::reply_header);
                      });
  if (view.s3.operation == Operation::put_object && !proven && call != nullptr && !call->call.forbid_fallback) {
    court.breach("FALL-6", view, "it has a token, though nothing had shown that this endpoint knows tokens");
  }
}

void check_token_request(Court& court, const View& view) {
  if (!view.s3.is_transfer()) {
    court.breach("OPS-6", view, "it has a token");
    return;
  }
  check_signature(court, view);
  if (view.token.kind != TokenKind::text && !view.token.is_ow1()) {
    court.breach("TOK-1", view,
                 fmt::format("the token is \"{}\"{}", wire::printable(*view.asked_with(wire::token_header)),
                             view.token.problem.empty() ? "" : ": " + view.token.problem));
  } else if (view.token.token && view.window_size() == 0) {
    court.breach("SIZE-1", view, "the token's size is 0");
  }
  if (view.s3.is_put()) check_token_put(court, view);
}

void check_checksums(Court& court, const CallView& call, const View& put) {
  const auto create =
      std::ranges::find(call.requests, Operation::create_upload, [](auto* v) { return v->s3.operation; });
  const std::string declared =
      create == call.requests.end() ? "" : trace::lower((*create)->asked_with("x-amz-checksum-algorithm").value_or(""));
  for (const auto& kind : wire::checksum_kinds) {
    const auto value = checksum_of(put, kind.header);
    const bool sent = value || put.asked_with("x-amz-trailer");
    if (!sent && put.s3.operation == Operation::upload_part && declared == kind.name) {
      court.breach("SUM-4", put, fmt::format("the upload declared {}, and this part has no such checksum", declared));
    } else if (!sent && put.s3.operation == Operation::put_object && call.call.checksum == kind.name) {
      court.breach("OPS-4", put,
                   fmt::format("the caller asked for a {} checksum, and the request has none", kind.name));
    }
    if (!value || !put.has_token() || put.ok()) continue;
    const auto slices = possible_slices(call, put);
    const auto matches = [&](const Content& slice) { return wire::checksum(kind.name, slice) == *value; };
    if (!slices.empty() && put.status() == 400 && std::ranges::none_of(slices, matches)) {
      court.breach("SUM-4", put,
                   fmt::format("{} is {}, which is not the payload's", kind.header, wire::printable(*value)));
    }
  }
}

// What the caller gave that this request lacks.
std::optional<std::string> omission(const CallView& view, const View& request) {
  const trace::Call& call = view.call;
  const Operation operation = request.s3.operation;
  const auto range = wire::parse_range(request.asked_with("range").value_or(""));
  const bool first_range = !range || range->first == (call.range ? call.range->offset : 0);
  for (const auto& [name, value] : call.headers.fields) {
    const bool condition = name.starts_with("if-");
    const bool belongs = operation == Operation::put_object || (request.s3.is_get() && first_range) ||
                         operation == (condition ? Operation::complete_upload : Operation::create_upload);
    if (belongs && request.asked_with(name) != value) return "the header " + name;
  }
  if (!request.s3.is_get()) return std::nullopt;
  if (!call.version_id.empty() && request.s3.parameter("versionId") != call.version_id) return "the version id";
  if (call.part_number != 0 && request.s3.part_number() != call.part_number && !range) return "the part number";
  if (call.range && call.range->offset > 0 && (!range || range->first == 0U)) return "the range";
  return std::nullopt;
}

void check_wrapping(Court& court, const CallView& view, const View& request) {
  const trace::Call& call = view.call;
  const auto text = request.asked_with("range");
  const auto range = wire::parse_range(text.value_or(""));
  const bool overflows =
      call.range && call.range->length > 0 && call.range->length - 1 > UINT64_MAX - call.range->offset;
  const bool truncated =
      call.range && call.range->offset >= two_to_32 && range && range->first == call.range->offset % two_to_32;
  if ((text && !range) || truncated || (overflows && (!range || range->first != call.range->offset))) {
    court.breach("SIZE-2", request, "the Range is " + wire::printable(text.value_or("missing")));
  }
  if (request.token.kind == TokenKind::text && call.capacity >= two_to_32 && !call.range && !range &&
      request.s3.operation != Operation::upload_part && request.window_size() == call.capacity % two_to_32) {
    court.breach(
        "SIZE-2", request,
        fmt::format("the buffer has {} bytes, and the token's size is {}", call.capacity, request.window_size()));
  }
}

void check_call(Court& court, const CallView& call) {
  bool token_request_was_right = false;
  for (const View* request : call.requests) {
    if (request->s3.is_transfer()) check_wrapping(court, call, *request);
    if (request->s3.is_put()) check_checksums(court, call, *request);
    if (const auto missing = omission(call, *request); missing && !court.explained(*request)) {
      const bool fallback = token_request_was_right && !request->has_token();
      court.breach(fallback ? "FALL-1" : "OPS-4", *request,
                   fmt::format("the {}request lacks {} that the caller gave", fallback ? "fallback " : "", *missing));
    } else if (request->has_token()) {
      token_request_was_right = true;
    }
    if (call.call.forbid_fallback && request->s3.is_put() && !request->x.request.body.empty()) {
      court.breach("FALL-3", *request, "fallback is forbidden, and the payload came in the body");
    }
  }
}

}  // namespace

void check_requests(Court& court) {
  const Facts& facts = court.facts;
  for (const View& view : facts.asked) {
    if (view.has_token()) check_token_request(court, view);
    if (view.s3.is_transfer() && std::ranges::none_of(facts.calls, [&](auto& c) {
          return c.call.key == view.s3.key ||
                 std::ranges::count(c.call.objects, view.s3.key, &trace::ObjectName::key) > 0;
        })) {
      court.breach("OPS-4", view, "no call named this key: " + wire::printable(view.x.request.target));
    }
  }
  for (const CallView& call : facts.calls) check_call(court, call);
}

}  // namespace objwire::judge
