#include "run/strikes.hpp"

#include <fmt/core.h>

namespace objwire::run {
namespace {

using vector::Draft;

bool strike_request(Draft& draft, const Aim& aim, std::string_view fault) {
  draft.add_fault(fault, fmt::format(R"({{"on": "any", "skip": {}, "times": 1}})", aim.index));
  return true;
}

bool strike_clients_nic(Draft& draft, const Aim& aim, std::string_view fault) {
  draft.vary_step(fmt::format(R"({{"nic": "{}", "after_requests": {}}})", fault, aim.index));
  return true;
}

bool strike_operation(Draft& draft, const Aim& aim, std::string_view fault) {
  draft.vary_step(fmt::format(R"({{"nic": "{}", "at_byte": {}}})", fault, aim.phase.bytes.offset));
  return true;
}

// Adds these steps, and then lets the crossed one go on to its end.
bool resume_after(Draft& draft, const Aim& aim, std::initializer_list<std::string_view> verbs) {
  for (const std::string_view verb : verbs) draft.act_on(verb, aim.label);
  draft.act_on("release", aim.label);
  draft.act_on("wait", aim.label);
  return true;
}

// With a deadline the call gives up, and the request reaches the server afterwards.
bool stall_request(Draft& draft, const Aim& aim) {
  strike_request(draft, aim, R"({"request": "stall"})");
  if (aim.has_deadlines) draft.vary(R"({"deadline": true})");
  return resume_after(draft, aim, {aim.has_deadlines ? "wait" : "settle"});
}

bool overwrite_before_request(Draft& draft, const Aim& aim) {
  strike_request(draft, aim, R"({"request": "stall"})");
  return draft.store_again() && resume_after(draft, aim, {});
}

// A server may make the PUT wait for the transfer, so the case does not wait for the PUT.
bool overwrite_during_operation(Draft& draft, const Aim& aim) {
  strike_operation(draft, aim, "hold");
  const std::string put = draft.add("put", fmt::format(R"({{"key": {}, "plain": true}})", draft.last_key()));
  draft.vary_step(R"({"background": true})");
  draft.act_on("settle", put);
  resume_after(draft, aim, {});
  draft.act_on("wait", put);
  return true;
}

bool cut_operation(Draft& draft, const Aim& aim) {
  draft.vary_step(fmt::format(R"({{"after_bytes": {}}})", aim.phase.bytes.length / 2));
  return strike_operation(draft, aim, "cut");
}

constexpr Strike client_strikes[] = {
    {"drop", 0, [](Draft& d, const Aim& a) { return strike_request(d, a, R"({"response": "drop"})"); }},
    {"busy", 0,
     [](Draft& d, const Aim& a) {
       return strike_request(d, a, R"({"request": "answer", "status": 503, "code": "SlowDown"})");
     }},
    {"refusal", 0,
     [](Draft& d, const Aim& a) {
       return strike_request(d, a, R"({"request": "answer", "status": 403, "code": "AccessDenied"})");
     }},
    {"decline", Strike::needs_token,
     [](Draft& d, const Aim& a) {
       return strike_request(
           d, a,
           R"({"request": "answer", "status": 501, "code": "RDMANotSupported", "set": {"x-amz-rdma-reply": "501"}})");
     }},
    {"duplicate", Strike::needs_token,
     [](Draft& d, const Aim& a) { return strike_request(d, a, R"({"request": "duplicate"})"); }},
    {"failure", Strike::needs_token | Strike::uses_nic,
     [](Draft& d, const Aim& a) { return strike_clients_nic(d, a, "fail"); }},
    {"no-registration", Strike::needs_token | Strike::uses_nic | Strike::stops_token,
     [](Draft& d, const Aim& a) { return strike_clients_nic(d, a, "refuse-registration"); }},
    {"stall", Strike::pauses, stall_request},
    {"overwrite", Strike::pauses, overwrite_before_request},
};

constexpr unsigned holds = Strike::uses_nic | Strike::pauses;
constexpr Strike server_strikes[] = {
    {"failure", Strike::uses_nic, [](Draft& d, const Aim& a) { return strike_operation(d, a, "fail"); }},
    {"cut", Strike::uses_nic, cut_operation},
    {"stall", holds,
     [](Draft& d, const Aim& a) { return strike_operation(d, a, "hold") && resume_after(d, a, {"settle"}); }},
    {"time-out", holds,
     [](Draft& d, const Aim& a) {
       return strike_operation(d, a, "hold") && resume_after(d, a, {"time_out", "settle"});
     }},
    {"hang-up", holds,
     [](Draft& d, const Aim& a) { return strike_operation(d, a, "hold") && resume_after(d, a, {"cancel", "revoke"}); }},
    {"overwrite", holds, overwrite_during_operation},
};

}  // namespace

std::span<const Strike> strikes_for(vector::Role role) {
  if (role == vector::Role::server) return server_strikes;
  return client_strikes;
}

}  // namespace objwire::run
