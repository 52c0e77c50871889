// What each call reported to its caller, against what happened.
#include <algorithm>
#include <map>

#include "judge/extension_checks.hpp"

namespace objwire::judge {
namespace {

bool consistent_success(const View& request) {
  return request.by_rdma() && !wire::inconsistency(request.x.request, request.window_size(), *request.x.response);
}

bool payload_in_band(const View& request) {
  if (!request.ok() || request.by_rdma()) return false;
  return request.s3.is_get() ? !request.x.response->body.empty() : !request.x.request.body.empty();
}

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
std::optional<std::vector<Content>> wanted(const Court& court, const trace::Call& call) {
  if (call.range && call.range->length == 0) return std::vector{Content()};
  std::optional<wire::ByteRange> range;
  if (call.range)
    range = {call.range->offset,
             call.range->offset + std::min(call.range->length - 1, UINT64_MAX - call.range->offset)};
  std::vector<Content> payloads;
  for (const Version* version : court.history.visible(call.key, call.began, call.ended, call.version_id)) {
    if (const auto selection = select(*version, range, call.part_number)) payloads.push_back(selection->bytes());
    if (version->state != Version::State::unknown) continue;
    // A client stored it, through a window that the runner could not see.
    for (const CallView& put : court.facts.calls) {
      const Version offered{call.key, Version::State::known, put.call.before};
      if (!put.is_put() || put.call.key != call.key) continue;
      if (call.part_number != 0) return std::nullopt;
      if (const auto selection = select(offered, range, 0)) payloads.push_back(selection->bytes());
    }
  }
  return payloads;
}

// How a completed call's data is wrong, if it is.
std::optional<std::string> wrong_data(Court& court, const CallView& view) {
  const trace::Call& call = view.call;
  if (view.is_put()) {
    const View* audit = call.audit ? &court.facts.served.at(*call.audit) : nullptr;
    if (audit == nullptr || !audit->x.response) return std::nullopt;
    if (!audit->ok()) return "the server holds no such object";
    const Content& stored = audit->x.response->body;
    const bool by_some_call = std::ranges::any_of(court.facts.calls, [&](const CallView& other) {
      return other.is_put() && other.call.key == call.key && other.call.ended > call.began &&
             other.call.before == stored;
    });
    return by_some_call ? std::nullopt
                        : std::optional("the stored object is wrong: " + describe_difference(stored, call.before));
  }
  const auto payloads = wanted(court, call);
  if (!payloads) return std::nullopt;
  if (payloads->empty()) return "the object has no such bytes";
  std::optional<std::uint64_t> length;
  for (const Content& payload : *payloads) {
    if (call.at_return.slice(0, payload.size()) != payload) continue;
    if (call.result->bytes.value_or(payload.size()) == payload.size()) return std::nullopt;
    length = payload.size();
  }
  if (length) {
    court.breach("REP-9", view,
                 fmt::format("it reported {} bytes, and {} were delivered", *call.result->bytes, *length));
    return std::nullopt;
  }
  const Content& expected = payloads->front();
  if (expected.size() > call.capacity)
    return fmt::format("{} bytes do not fit its buffer of {}", expected.size(), call.capacity);
  return "the buffer is wrong: " + describe_difference(call.at_return.slice(0, expected.size()), expected);
}

// A completed call rests on each response that it did not ask for again.
void check_reliance(Court& court, const CallView& call, bool data_is_wrong) {
  for (const View* request : call.transfers) {
    const bool own_range = request->status() == 416 && !call.call.range;
    if (superseded(call, *request) || own_range || consistent_success(*request)) continue;
    const std::string claim = "the call reported success after " + request->answer();
    if (request->outcome == Outcome::refused) {
      court.breach("ERR-6", call, claim);
    } else if (request->by_rdma()) {
      court.breach(
          "REP-7", call,
          claim + ", though " + *wire::inconsistency(request->x.request, request->window_size(), *request->x.response));
    } else if (request->has_token()) {
      const bool has_body = call.is_get() && request->ok() && request->outcome != Outcome::invalid;
      // A body that cannot fit is a matter for PLC-7.
      if (!has_body || (data_is_wrong && request->x.response->body.size() <= call.call.capacity))
        court.breach("REP-6", call, claim + (has_body ? ", and did not use the body" : ""));
    }
  }
}

void check_path(Court& court, const CallView& call) {
  const bool any_rdma = std::ranges::any_of(call.transfers, [](auto* r) { return consistent_success(*r); });
  const bool any_http = std::ranges::any_of(call.transfers, [](auto* r) { return payload_in_band(*r); });
  const bool needed_http =
      std::ranges::any_of(call.transfers, [&](auto* r) { return payload_in_band(*r) && !superseded(call, *r); });
  const std::string& path = call.call.result->path;
  if (call.call.forbid_fallback && needed_http)
    court.breach("FALL-3", call, "fallback is forbidden, and it completed over HTTP");
  if ((path == "rdma" && needed_http) ||
      (path == "http" && any_rdma && !any_http && call.call.capacity > 0 && call.call.result->bytes != 0U)) {
    court.breach("FALL-4", call, fmt::format("it reported the path {}, and the payload went by the other", path));
  }
  if (call.call.link_down && court.facts.trace.declared.contains("failover") && !any_rdma && any_http &&
      !court.server_at_fault() &&
      std::ranges::none_of(call.transfers, [](auto* r) { return r->outcome == Outcome::declined; })) {
    court.breach("PATH-3", call, "it fell back to HTTP while one of its links was up");
  }
}

void check_completed(Court& court, const CallView& call) {
  const auto wrong = court.server_at_fault() ? std::nullopt : wrong_data(court, call);
  check_reliance(court, call, wrong.has_value());
  check_path(court, call);
  if (!wrong || court.explained(call)) return;
  const bool raced = call.is_get() && call.transfers.size() > 1 &&
                     court.history.contended(call.call.key, call.call.began, call.call.ended);
  const bool unsure = court.facts.trace.judge_server && !court.facts.trace.has_access_log;
  court.breach(
      raced ? "SIZE-3" : "PLC-7", call,
      fmt::format(
          "the call reported success{}, but {}{}", call.requests.empty() ? " without sending a request" : "", *wrong,
          unsure ? " (on real devices a pair cannot show which side moved the wrong bytes: test each alone)" : ""));
}

// Whether a correct client could have been expected to do what the caller asked.
bool feasible(const Court& court, const CallView& view) {
  const trace::Call& call = view.call;
  if (call.cut_off || call.too_large || call.part_size == 0U) return false;
  if (call.has_small_parts() && view.requests.empty()) return false;
  if (view.is_put()) return true;
  if (call.range && (call.range->length == 0 || call.range->length > call.capacity ||
                     call.range->length > UINT64_MAX - call.range->offset)) {
    return false;
  }
  const auto payloads = wanted(court, call);
  return payloads && payloads->size() == 1 && payloads->front().size() <= call.capacity && call.capacity > 0 &&
         !court.history.contended(call.key, call.began, call.ended);
}

// With no Range to compare it with, a 206 is short if it has less than the call's whole payload.
bool is_short_206(const View& request, std::uint64_t payload_size) {
  const auto given = wire::parse_content_range(request.answered_with("content-range").value_or(""));
  const auto asked = wire::parse_range(request.asked_with("range").value_or(""));
  return given && (asked ? asked->resolve(given->total) != given->span : given->span.length < payload_size);
}

void check_failed(Court& court, const CallView& view) {
  const trace::Call& call = view.call;
  const auto& declared = court.facts.trace.declared;
  const std::string reported = "the call reported " + view.report();
  if (!view.requests.empty() && !call.cut_off) {
    const auto unlike = [&](const View* r) {
      return r->outcome != Outcome::refused || r->status() != view.requests[0]->status();
    };
    const unsigned status = view.requests[0]->status();
    const bool misreported =
        call.result->outcome == "declined" || (declared.contains("status") && call.result->status != status);
    if (std::ranges::none_of(view.requests, unlike) && status != 400 && misreported) {
      court.breach("ERR-6", view,
                   fmt::format("the server answered {}, and {} with status {}", status, reported, call.result->status));
    }
  }
  if (!feasible(court, view) || had_control_trouble(court, view) || court.explained(view) || court.server_at_fault())
    return;

  const std::uint64_t payload_size = view.is_get() ? wanted(court, call)->front().size() : 0;
  const auto served = [&](const View* r) {
    const bool empty_object =
        r->ok() && r->s3.is_get() && r->outcome == Outcome::ignored && r->x.response->body.empty();
    const bool own_range = r->status() == 416 && !call.range;
    const bool is_completion = r->ok() && r->s3.operation == Operation::complete_upload;
    if (is_completion && !wire::xml_value(r->x.response->body, "Code").empty()) return false;
    return own_range ||
           (r->has_token() ? (consistent_success(*r) && !is_short_206(*r, payload_size)) || empty_object : r->ok());
  };
  const auto declined = [&](const View* r) {
    return r->has_token() && (r->outcome == Outcome::declined || r->outcome == Outcome::ignored ||
                              (r->x.response && wire::is_guard_refusal(r->x.request, *r->x.response)));
  };
  const auto& calls = court.facts.calls;
  const bool troubled_neighbour = std::ranges::any_of(calls, [&](const CallView& other) {
    return &other != &view && other.call.began < call.ended && call.began < other.call.ended &&
           (other.call.cut_off || std::ranges::any_of(other.requests, [](auto* r) { return r->x.disturbed; }));
  });
  const bool can_fall_back = declared.contains("fallback") && !call.forbid_fallback;

  if (call.link_down) {
    if (declared.contains("failover")) court.breach("PATH-3", view, "one of its links was up, yet " + reported);
  } else if (troubled_neighbour &&
             std::ranges::none_of(view.requests, [&](auto* r) { return r->x.disturbed || declined(r); })) {
    court.breach("CON-6", view, "only another call had trouble, yet " + reported);
  } else if (call.registration_refused) {
    if (can_fall_back) court.breach("FALL-2", view, "the buffer could not be registered, and " + reported);
  } else if (std::ranges::all_of(view.requests, served)) {
    const bool had_checksum = std::ranges::any_of(
        view.transfers, [](auto* r) { return r->s3.is_get() && r->answered_with("x-amz-checksum-crc32"); });
    const bool others_worked =
        std::ranges::any_of(calls, [](auto& other) { return other.is_get() && other.call.completed(); });
    court.breach(
        had_checksum && others_worked ? "SUM-6" : "REP-8", view,
        (view.requests.empty() ? "the client sent no request, and " : "every request succeeded, yet ") + reported);
  } else if (can_fall_back && std::ranges::all_of(view.requests, [&](auto* r) { return served(r) || declined(r); })) {
    court.breach("FALL-2", view,
                 fmt::format("the server answered with {}, and {}",
                             (*std::ranges::find_if(view.requests, declined))->answer(), reported));
  }
}

void check_dead_path(Court& court) {
  constexpr std::size_t occasional = 3;
  std::map<wire::Gid, std::set<const CallView*>> failures;
  for (const CallView& call : court.facts.calls) {
    for (const View* request : call.transfers) {
      if (!call.call.link_down || request->outcome != Outcome::failed || !request->token.token ||
          !request->token.token->dc)
        continue;
      auto& calls = failures[request->token.token->dc->gid];
      calls.insert(&call);
      if (calls.size() > occasional)
        court.breach("PATH-4", call, fmt::format("{} calls tried the same dead path", calls.size()));
    }
  }
}

}  // namespace

void check_results(Court& court) {
  const auto& declared = court.facts.trace.declared;
  for (const CallView& view : court.facts.calls) {
    const trace::Call& call = view.call;
    if (call.problem) court.breach("ERR-5", view, *call.problem);
    if (!call.result || (!view.is_get() && !view.is_put())) continue;
    if (call.guard_damage && !court.server_at_fault()) {
      court.breach("PLC-8", view, "memory beside the buffer changed: " + *call.guard_damage);
    }
    if (view.is_put() && call.at_return != call.before && !court.server_at_fault()) {
      court.breach("PLC-8", view, "the source changed: " + describe_difference(call.at_return, call.before));
    }
    if (declared.contains("fallback") && !(declared.contains("path") && declared.contains("forbid_fallback"))) {
      court.breach("FALL-5", view,
                   "the client falls back, and its adapter does not declare both path and forbid_fallback");
    }
    call.completed() ? check_completed(court, view) : check_failed(court, view);
  }
  check_dead_path(court);
}

}  // namespace objwire::judge
