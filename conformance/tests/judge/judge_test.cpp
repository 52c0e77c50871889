// Traces that the mutants cannot produce at will: exact orders of events, and fabrics with no access log.
#include "judge/judge.hpp"

#include <doctest/doctest.h>

#include "bindings/cuobject/token.hpp"

namespace objwire::judge {
namespace {

using trace::Content;

const Content object = Content::payload(1, 1000);
const Content poison = Content::poison(2, 1000);
const trace::Segment segment{0x1000, 1000, 7};

// A stored object, and a correct GET of it.
trace::Trace correct_get() {
  trace::Trace trace{.judge_server = true, .has_access_log = true};
  trace.served.push_back(
      {.request = {"PUT", "/b/k", {}, object}, .response = {{200, {{{"ETag", "e"}}}}}, .sent = 1, .answered = 2});
  const std::string token = wire::to_text({.dc = wire::QueuePairAddress{9}, .segments = {segment}});
  trace.served.push_back(
      {.step = "get",
       .request = {"GET", "/b/k", {{{"x-amz-rdma-token", token}}}},
       .response = {{200, {{{"ETag", "e"}, {"x-amz-rdma-reply", "200"}, {"x-amz-rdma-bytes-transferred", "1000"}}}}},
       .sent = 10,
       .answered = 20,
       .window = {{.segments = {segment},
                   .target = 9,
                   .before = poison,
                   .at_answer = object,
                   .refill = poison,
                   .at_end = poison}}});
  trace.accesses.push_back(
      {.remote = segment, .target = 9, .posted = 11, .landed = 12, .completed = 13, .moved = 1000, .status = 0});
  return trace;
}

std::string broken(const trace::Trace& trace) {
  std::string ids;
  for (const Finding& finding : judge(trace).findings) ids += (ids.empty() ? "" : " ") + finding.rule->id;
  return ids;
}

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

}  // namespace
}  // namespace objwire::judge
