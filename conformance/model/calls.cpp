#include "model/calls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/model.hpp"
#include "model/slices.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::judge {
namespace {

// Whether the client asked for the same bytes again later, and so did not rely on this response.
bool superseded(const CallView& call, const View& request) {
  const auto span = [](const View& view) {
    const auto range = wire::parse_range(view.asked_with("range").value_or(""));
    return (range ? range->resolve(UINT64_MAX) : std::nullopt).value_or(wire::Span{0, UINT64_MAX});
  };
  return std::ranges::any_of(call.transfers, [&](const View* later) {
    if (later->x.sent <= request.x.sent) return false;
    if (call.is_put())
      return later->s3.operation != request.s3.operation || later->s3.part_number() == request.s3.part_number();
    return span(*later).offset < span(request).end() && span(request).offset < span(*later).end();
  });
}

// The payloads that a get may deliver. Nothing if the trace does not show them.
std::optional<std::vector<Content>> wanted(const Model& model, const trace::Call& call) {
  if (call.range && call.range->length == 0) return std::vector{Content()};
  std::optional<wire::ByteRange> range;
  if (call.range)
    range = {call.range->offset,
             call.range->offset + std::min(call.range->length - 1, UINT64_MAX - call.range->offset)};
  std::vector<Content> payloads;
  for (const Version* version : model.history.visible(call.key, call.began, call.ended, call.version_id)) {
    if (const auto selection = select(*version, range, call.part_number)) payloads.push_back(selection->bytes());
    if (version->state != Version::State::unknown) continue;
    // A client stored it, through a window that the runner could not see.
    for (const CallView& put : model.facts.calls) {
      const Version offered{call.key, Version::State::known, put.call.before};
      if (!put.is_put() || put.call.key != call.key) continue;
      if (call.part_number != 0) return std::nullopt;
      if (const auto selection = select(offered, range, 0)) payloads.push_back(selection->bytes());
    }
  }
  return payloads;
}

// With no Range to compare it with, a 206 is short if it has less than the call's whole payload.
bool is_short_206(const View& request, std::uint64_t payload_size) {
  const auto given = wire::parse_content_range(request.answered_with("content-range").value_or(""));
  const auto asked = wire::parse_range(request.asked_with("range").value_or(""));
  return given && (asked ? asked->resolve(given->total) != given->span : given->span.length < payload_size);
}

std::optional<Payload> payload_put(const Model& model, const trace::Call& call) {
  const View* audit = call.audit ? &model.facts.served.at(*call.audit) : nullptr;
  if (audit == nullptr || !audit->x.response) return std::nullopt;
  if (!audit->ok()) return Payload{"the server holds no such object"};
  const Content& stored = audit->x.response->body;
  const bool by_some_call = std::ranges::any_of(model.facts.calls, [&](const CallView& other) {
    return other.is_put() && other.call.key == call.key && other.call.ended > call.began && other.call.before == stored;
  });
  // The runner may have stored another object before it could read this one back.
  const auto replaced_it = [&](const View& other) {
    return other.s3.operation == Operation::put_object && other.s3.key == call.key && other.x.step != call.step &&
           other.ok() && other.x.answered > call.began && !other.has_token() && other.x.request.body == stored;
  };
  const auto was_acknowledged = [&](const View& own) {
    return own.x.step == call.step && own.ok() && own.x.sent > call.began &&
           (own.s3.operation == Operation::put_object || own.s3.operation == Operation::complete_upload);
  };
  if (!by_some_call && std::ranges::any_of(model.facts.served, replaced_it) &&
      std::ranges::any_of(model.facts.served, was_acknowledged))
    return std::nullopt;
  return by_some_call ? Payload{} : Payload{"the stored object is wrong: " + describe_difference(stored, call.before)};
}

std::optional<Payload> payload_got(const Model& model, const trace::Call& call) {
  const auto payloads = wanted(model, call);
  if (!payloads) return std::nullopt;
  if (payloads->empty()) return Payload{"the object has no such bytes"};
  Payload found;
  for (const Content& payload : *payloads) {
    const bool fits_report = found.length && found.length == call.result->bytes;
    if (!fits_report && call.at_return.slice(0, payload.size()) == payload) found.length = payload.size();
  }
  if (found.length) return found;
  const Content& expected = payloads->front();
  if (expected.size() > call.capacity)
    return Payload{fmt::format("{} bytes do not fit its buffer of {}", expected.size(), call.capacity)};
  return Payload{"the buffer is wrong: " + describe_difference(call.at_return.slice(0, expected.size()), expected)};
}

// The suite puts back what its probe has overwritten in the caller's buffer, but cannot do so in the client's own
// memory.
bool was_spoiled_by_probe(const Model& model, const trace::Call& call) {
  return std::ranges::any_of(model.trace.probes, [&](const trace::Probe& probe) {
    return probe.write && probe.succeeded && !probe.harm && call.began < probe.at && probe.at < call.ended;
  });
}

// Whether S3 takes this header of the caller's on this request. A GET's later ranges have conditions of their own.
bool belongs_on(const View& request, const std::string& header, bool is_first_range) {
  const bool is_condition = header.starts_with("if-");
  switch (request.s3.operation) {
    case Operation::put_object: return true;
    case Operation::get_object: return is_first_range || !is_condition;
    case Operation::create_upload: return !is_condition;
    case Operation::complete_upload: return is_condition;
    case Operation::upload_part:
    case Operation::head_object: return header.starts_with(wire::customer_key_prefix);
    default: return false;
  }
}

// A client that takes a date or tags apart may write them again in another way.
bool has_header(const View& request, const std::string& name, const std::string& value) {
  constexpr std::size_t to_the_second = std::string_view("2030-01-01T00:00:00").size();
  const auto sent = request.asked_with(name);
  if (!sent) return false;
  if (name == "x-amz-object-lock-retain-until-date") return sent->starts_with(value.substr(0, to_the_second));
  if (name == "x-amz-tagging")
    return std::ranges::is_permutation(wire::parse_query("?" + *sent), wire::parse_query("?" + value));
  return *sent == value;
}

// A control request that failed can make a call fail too.
bool had_control_trouble(const Model& model, const CallView& call) {
  const bool needs_rc = model.declares("transport:rc");
  return std::ranges::any_of(model.asked.controls, [&](const Control& c) {
    const bool matters = c.request.body.AsConnect() || (c.is_hello() && (needs_rc || is_passing_failure(c.view)));
    return matters && c.view.x.sent < call.call.ended && (c.view.x.disturbed || !c.view.ok());
  });
}

}  // namespace

std::map<const CallView*, Payload> compare_payloads(const Model& model) {
  std::map<const CallView*, Payload> payloads;
  for (const CallView& view : model.facts.calls) {
    const trace::Call& call = view.call;
    if (!call.completed() || (!view.is_get() && !view.is_put()) || was_spoiled_by_probe(model, call)) continue;
    if (auto payload = view.is_put() ? payload_put(model, call) : payload_got(model, call))
      payloads.emplace(&view, std::move(*payload));
  }
  return payloads;
}

std::vector<const View*> relied_on(const CallView& call) {
  std::vector<const View*> found = call.transfers;
  std::erase_if(found, [&](const View* request) {
    const bool is_own_range = request->status() == 416 && !call.call.range;
    return is_own_range || superseded(call, *request);
  });
  return found;
}

bool is_in_band(const View& request) {
  if (!request.ok() || request.by_rdma()) return false;
  return request.s3.is_get() ? !request.x.response->body.empty() : !request.x.request.body.empty();
}

bool is_confirmed(const Model& model, const CallView& call, const View& put) {
  if (!put.s3.is_put() || put.outcome != Outcome::ignored || put.window_size() == 0 || put.etag().empty()) return false;
  const auto has_that_md5 = [&](const Content& slice) { return wire::hex(wire::digest("md5", slice)) == put.etag(); };
  if (std::ranges::any_of(possible_slices(call, put), has_that_md5)) return true;
  return std::ranges::any_of(model.facts.asked, [&](const View& head) {
    const auto length = wire::parse_decimal(head.answered_with("content-length").value_or(""));
    return head.s3.operation == Operation::head_object && head.s3.key == put.s3.key && head.status() == 200 &&
           put.x.answered < head.x.sent && head.x.answered < call.call.ended && head.etag() == put.etag() &&
           length == put.window_size();
  });
}

bool is_feasible(const Model& model, const CallView& view) {
  const trace::Call& call = view.call;
  if (!call.result || (!view.is_get() && !view.is_put()) || had_control_trouble(model, view)) return false;
  if (!call.completed() &&
      (model.trace.certificate == trace::Certificate::untrusted || !model.trace.refused_connections.empty()))
    return false;
  if (call.cut_off || call.too_large || call.object_damaged || call.part_size == 0U) return false;
  // It may have waited behind an operation that the runner was holding.
  const auto was_held = [&](const Access& access) {
    return access.posted < call.ended && call.ended < access.landed && access.landed != trace::never;
  };
  if (call.result->outcome == "timed_out" && std::ranges::any_of(model.trace.accesses, was_held)) return false;
  if (call.may_be_refused_outright() && view.requests.empty()) return false;
  if (view.is_put()) return true;
  if (call.range && (call.range->length == 0 || call.range->length > call.capacity ||
                     call.range->length > UINT64_MAX - call.range->offset)) {
    return false;
  }
  // A client need not cut its range out of a whole object that the server has sent in its place.
  const auto sent_whole_object = [](const View* request) {
    return request->s3.is_get() && request->status() == 200 && request->outcome != Outcome::rdma &&
           request->x.request.headers.get("range") && !request->x.response->body.empty();
  };
  if (call.range && call.range->offset > 0 && std::ranges::any_of(view.requests, sent_whole_object)) return false;
  const auto payloads = wanted(model, call);
  return payloads && payloads->size() == 1 && payloads->front().size() <= call.capacity && call.capacity > 0 &&
         !model.history.contended(call.key, call.began, call.ended);
}

bool went_well(const Model& model, const CallView& view, const View& request) {
  if (request.status() == 416 && !view.call.range) return true;
  if (!request.ok()) return false;
  if (request.s3.operation == Operation::complete_upload && !wire::xml_value(request.x.response->body, "Code").empty())
    return false;
  if (!request.has_token()) return true;
  if (request.s3.is_get() && request.outcome == Outcome::ignored) return request.x.response->body.empty();
  return request.is_consistent_success() &&
         !(view.is_get() && is_short_206(request, wanted(model, view.call)->front().size()));
}

bool was_declined(const View& request) {
  const bool refused_guard = request.x.response && wire::is_guard_refusal(request.x.request, *request.x.response);
  return request.has_token() &&
         (request.outcome == Outcome::declined || request.outcome == Outcome::ignored || refused_guard);
}

bool had_troubled_neighbour(const Model& model, const CallView& view) {
  return std::ranges::any_of(model.facts.calls, [&](const CallView& other) {
    const bool overlaps = &other != &view && other.call.began < view.call.ended && view.call.began < other.call.ended;
    const auto is_disturbed = [](const View* request) { return request->x.disturbed; };
    return overlaps && (other.call.cut_off || std::ranges::any_of(other.requests, is_disturbed));
  });
}

std::optional<std::string> omission(const CallView& view, const View& request) {
  const trace::Call& call = view.call;
  const auto range = wire::parse_range(request.asked_with("range").value_or(""));
  const bool first_range = !range || range->first == (call.range ? call.range->offset : 0);
  for (const auto& [name, value] : call.headers.fields) {
    if (belongs_on(request, name, first_range) && !has_header(request, name, value)) return "the header " + name;
  }
  if (!request.s3.is_get()) return std::nullopt;
  if (!call.version_id.empty() && request.s3.parameter("versionId") != call.version_id) return "the version id";
  if (call.part_number != 0 && request.s3.part_number() != call.part_number && !range) return "the part number";
  if (call.range && call.range->offset > 0 && (!range || range->first == 0U)) return "the range";
  return std::nullopt;
}

std::vector<const View*> as_served(const Facts& facts, const View& asked) {
  // A client may send one token in several requests, in turn.
  const auto next = std::ranges::find_if(
      facts.asked, [&](const View& later) { return later.x.sent > asked.x.sent && later.has_same_token(asked); });
  std::vector<const View*> found;
  for (const View& served : facts.served) {
    const bool in_turn = asked.x.sent < served.x.sent && (next == facts.asked.end() || served.x.sent < next->x.sent);
    if (in_turn && served.x.window && served.has_token() && served.has_same_token(asked)) found.push_back(&served);
  }
  return found;
}

}  // namespace objwire::judge
