// Traces that the mutants cannot produce at will: exact orders of events, and fabrics with no access log.
#include "judge/judge.hpp"

#include <doctest/doctest.h>

#include "bindings/ow1/control.hpp"
#include "small_traces.hpp"
#include "wire/digest.hpp"
#include "wire/text.hpp"

namespace objwire::judge::small {
namespace {

TEST_CASE("one thing spoiled breaks one rule") {
  trace::Trace trace = correct_get();
  trace::Window& window = *trace.served[1].window;
  REQUIRE(broken(trace).empty());

  SUBCASE("the bytes landed, but the server had not seen the completion") {
    trace.accesses[0].completed = 21;
    CHECK(broken(trace) == "ORD-1");
  }
  SUBCASE("an operation of length 0 is no access") {
    trace.accesses.push_back({.write = false, .remote = {0, 0, 7}, .target = 9, .posted = 30, .status = 0});
    CHECK(broken(trace).empty());
  }
  SUBCASE("another client's traffic is not this request's") {
    trace.accesses.push_back({.remote = segment, .target = 10, .posted = 30, .status = 0});
    CHECK(broken(trace).empty());
  }
  SUBCASE("a claim with no transfer") {
    trace.accesses.clear();
    window.at_answer = poison;
    CHECK(broken(trace) == "ERR-2");
  }
  SUBCASE("without a log, the window shows a write that was on its way") {
    trace.accesses.clear();
    trace.has_access_log = false;
    window.at_answer = poison;
    window.at_end = object;
    CHECK(broken(trace) == "ORD-1");
  }
  SUBCASE("without a log, the window shows a second write") {
    trace.accesses.clear();
    trace.has_access_log = false;
    window.at_end = object;
    CHECK(broken(trace) == "ORD-2");
  }
  SUBCASE("without a log, the guards show an overrun") {
    trace.accesses.clear();
    trace.has_access_log = false;
    window.guard_damage = "byte 1000";
    CHECK(broken(trace) == "PLC-2");
  }
  SUBCASE("a server whose plain S3 is broken is not blamed for RDMA") {
    trace.served[1] = {.request = {"GET", "/b/k"}, .response = {{200, {}, poison}}, .sent = 10, .answered = 20};
    CHECK(broken(trace).empty());
    CHECK(judge(trace).lab_problem.has_value());
  }
}

TEST_CASE("every rule is silent on a trace that has no token") {
  trace::Trace trace{.judge_server = true, .judge_client = true, .has_access_log = true};
  trace.served = {plain_put(object, 1), plain_get(object, 3)};
  const Judgement judgement = judge(trace);
  for (const Rule& rule : rules()) {
    CAPTURE(rule.id);
    CHECK(checker_file(rule).has_value() == rule.unobservable.empty());
    if (rule.unobservable.empty()) CHECK(judgement.states.at(&rule) < RuleState::held);
  }
}

TEST_CASE("a rule does not hold without the evidence that would show a breach") {
  trace::Trace trace = correct_get();
  REQUIRE(state_of("ORD-1", trace) == "held");
  trace.has_access_log = false;
  trace.accesses.clear();
  CHECK(state_of("ORD-1", trace) == "no-evidence");
  CHECK(state_of("PLC-1", trace) == "held");
  CHECK(state_of("PLC-5", trace) == "no-occasion");
}

TEST_CASE("a server that offers tokens but not RC may call a Disconnect unsupported") {
  const auto exchange = [](const control::BodyUnion& message, const trace::Response& response, trace::Stamp at) {
    const Content body = wire::encode_message(message);
    trace::Request request = wire::control_request(body);
    request.headers.set("x-amz-content-sha256", wire::hex(wire::digest("sha256", body)));
    return trace::Exchange{.request = request, .response = response, .sent = at, .answered = at + 1};
  };
  control::WelcomeT welcome;
  welcome.version = 1;
  welcome.instance = "node-1";
  welcome.session = "issued-session-0123456789";
  welcome.features = {"hello", "token"};
  welcome.transports = {"dc"};
  welcome.limits = std::make_unique<control::LimitsT>(
      control::LimitsT{.max_transfer_bytes = 1U << 30U, .max_segments = 16, .replay_window = 4096});
  const auto hello = wire::make_body(control::HelloT{{}, {1}});
  const auto disconnect = wire::make_body(control::DisconnectT{{}, "no-such-session-0123456789", 1});
  const trace::Trace trace{.judge_server = true,
                           .has_access_log = true,
                           .served = {exchange(hello, wire::control_answer(wire::make_body(std::move(welcome))), 1),
                                      exchange(disconnect, wire::control_error(control::ErrorCode::unsupported), 3)}};
  REQUIRE(state_of("HEL-1", trace) == "held");
  CHECK(state_of("HEL-6", trace) == "held");
  CHECK(state_of("RC-12", trace) == "no-occasion");
}

TEST_CASE("an anonymous token shows something only on a public bucket") {
  trace::Trace trace = correct_get();
  trace.accesses.clear();
  trace::Exchange& get = trace.served[1];
  get.signing = trace::Signing::anonymous;
  get.window->at_answer = poison;
  get.response = {403};
  CHECK(state_of("AUTH-4", trace) == "no-occasion");
  get.response = {200, {{{"ETag", "e"}, {"x-amz-rdma-reply", "501"}}}, object};
  CHECK(state_of("AUTH-4", trace) == "held");
}

TEST_CASE("an object that was stored wrongly is one finding, however often it is read") {
  const Content wrong = object.slice(0, 500);
  trace::Trace trace{.judge_server = true, .has_access_log = true};
  add_transfer(trace, false, object, 10);
  trace.served[0].audit = 1;
  trace.served.push_back(plain_get(wrong, 30));
  add_transfer(trace, true, wrong, 40);
  trace.accesses[1].remote.length = trace.accesses[1].moved = 500;
  trace.served[2].response->headers.set("x-amz-rdma-bytes-transferred", "500");
  trace.served[2].window->at_answer->append(poison.slice(500));
  trace.served[2].twin = 3;
  trace.served.push_back(plain_get(wrong, 60));
  CHECK(broken(trace) == "PLC-5");
}

TEST_CASE("a fault that the server also has over plain HTTP is labelled, and fails nothing") {
  trace::Trace trace{.judge_server = true, .has_access_log = true, .served = {plain_put(object, 1)}};
  add_transfer(trace, false, Content::payload(3, 1000), 10);
  trace.served[1].response = {500};
  trace.served[1].disturbed = true;
  trace.served[1].audit = 2;
  trace.accesses[0].moved = 100;
  trace.accesses[0].status = 12;
  trace.served.push_back(plain_get(Content::payload(3, 100), 30));
  REQUIRE(broken(trace) == "ERR-4");
  CHECK(judge(trace).findings.front().fails());
  CHECK(judge(trace).findings.front().wants_plain_comparison);
  trace.plain_faults.cut_put_damages = true;
  CHECK(judge(trace).findings.front().also_without_token);
  CHECK_FALSE(judge(trace).findings.front().fails());
}

TEST_CASE("a server may abort an HTTP body only if the object changes under it") {
  trace::Trace trace = correct_get();
  trace.accesses.clear();
  trace::Exchange& get = trace.served[1];
  get.response = {200, {{{"ETag", "e"}, {"x-amz-rdma-reply", "501"}}}, object.slice(0, 500)};
  get.window->at_answer = poison;
  get.problem = "the response's body never ended";
  get.body_aborted = 25;
  trace.served.push_back(plain_put(Content::payload(3, 1000), 30));
  CHECK(state_of("ERR-1", trace) == "broken");
  trace.served.back() = plain_put(Content::payload(3, 1000), 22);
  CHECK(broken(trace).empty());
  trace.served[1].body_aborted.reset();  // The body stalled, and the connection stayed open.
  CHECK(state_of("ERR-1", trace) == "broken");
}

TEST_CASE("a race in a server that ignores tokens is a matter of plain S3") {
  trace::Trace trace = correct_get();
  trace.accesses.clear();
  trace.served[1].response = {200, {{{"ETag", "e"}}}, object.slice(0, 500)};
  trace.served[1].window->at_answer = poison;
  trace.served.push_back(plain_put(Content::payload(3, 1000), 12));
  REQUIRE(broken(trace) == "CON-3");
  trace.server_ignores_tokens = true;
  CHECK(broken(trace).empty());
}

// A client's call from stamp 5 to 50, with one token request.
trace::Trace call_of(bool get) {
  trace::Trace trace{.judge_client = true, .has_access_log = true, .served = {plain_put(get ? object : poison, 1)}};
  add_transfer(trace, get, object, 10);
  trace.asked = {trace.served[1]};
  trace.asked[0].window.reset();
  trace.asked[0].sent = 9;
  trace.asked[0].answered = 21;
  trace.calls.push_back({.step = get ? "get" : "put",
                         .kind = get ? trace::Call::Kind::get : trace::Call::Kind::put,
                         .key = "k",
                         .capacity = 1000,
                         .began = 5,
                         .ended = 50,
                         .result = {{"completed"}},
                         .before = get ? poison : object,
                         .at_return = object,
                         .refill = poison});
  return trace;
}

TEST_CASE("a response after the end of its call does not excuse an open window") {
  trace::Trace trace = call_of(true);
  trace.probes.push_back({.at = 70, .harm = "overwrote the caller's buffer", .succeeded = true});
  REQUIRE(broken(trace).empty());
  trace.asked[0].answered = 60;
  trace.asked[0].disturbed = true;
  trace.calls[0].result = {"failed"};
  CHECK(broken(trace) == "INV-1");
}

TEST_CASE("a client may confirm a PUT that got no reply") {
  trace::Trace trace = call_of(false);
  trace::Response& response = *trace.asked[0].response;
  response = {200, {{{"ETag", "e"}}}};
  REQUIRE(broken(trace) == "REP-6");

  SUBCASE("by the ETag") {
    response.headers.set("ETag", wire::hex(wire::digest("md5", object)));
    CHECK(broken(trace).empty());
  }
  SUBCASE("by a HEAD, if that gives the right length") {
    const trace::Response head{200, {{{"ETag", "e"}, {"Content-Length", "1000"}}}};
    trace.asked.push_back({.step = "put", .request = {"HEAD", "/b/k"}, .response = head, .sent = 30, .answered = 31});
    CHECK(broken(trace).empty());
    trace.asked[1].response->headers.set("Content-Length", "0");
    CHECK(broken(trace) == "REP-6");
  }
}

}  // namespace
}  // namespace objwire::judge::small
