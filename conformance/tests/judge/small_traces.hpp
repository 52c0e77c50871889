// Small traces of correct peers, for tests that spoil one thing in them.
#pragma once

#include <string>

#include "bindings/cuobject/token.hpp"
#include "judge/judge.hpp"

namespace objwire::judge::small {

using trace::Content;

inline const Content object = Content::payload(1, 1000);
inline const Content poison = Content::poison(2, 1000);
inline const trace::Segment segment{0x1000, 1000, 7};

inline trace::Request with_token(const char* method) {
  const std::string token = wire::to_text({.dc = wire::QueuePairAddress{9}, .segments = {segment}});
  trace::Request request{method, "/b/k", {{{"x-amz-rdma-token", token}, {"x-amz-content-sha256", "UNSIGNED-PAYLOAD"}}}};
  if (request.method == "PUT") request.headers.set("Content-Length", "0");
  return request;
}

inline trace::Response success_reply() {
  return {200, {{{"ETag", "e"}, {"x-amz-rdma-reply", "200"}, {"x-amz-rdma-bytes-transferred", "1000"}}}};
}

inline trace::Exchange plain_put(const Content& body, trace::Stamp at) {
  return {.request = {"PUT", "/b/k", {}, body}, .response = {{200, {{{"ETag", "e"}}}}}, .sent = at, .answered = at + 1};
}

inline trace::Exchange plain_get(const Content& body, trace::Stamp at) {
  return {.request = {"GET", "/b/k"}, .response = {{200, {{{"ETag", "e"}}}, body}}, .sent = at, .answered = at + 1};
}

/// Adds a token GET or PUT that takes the ten stamps from `at` on, and whose one operation moves `bytes`.
inline void add_transfer(trace::Trace& trace, bool get, const Content& bytes, trace::Stamp at) {
  trace.served.push_back({.step = get ? "get" : "put",
                          .request = with_token(get ? "GET" : "PUT"),
                          .response = success_reply(),
                          .sent = at,
                          .answered = at + 10,
                          .window = {{.segments = {segment},
                                      .target = 9,
                                      .before = get ? poison : bytes,
                                      .at_answer = bytes,
                                      .refill = poison,
                                      .at_end = poison}}});
  trace.accesses.push_back({.write = get,
                            .remote = segment,
                            .target = 9,
                            .posted = at + 1,
                            .landed = at + 2,
                            .completed = at + 3,
                            .moved = 1000,
                            .status = 0});
}

/// A server's trace: a stored object, and a correct GET of it.
inline trace::Trace correct_get() {
  trace::Trace trace{.judge_server = true, .has_access_log = true, .served = {plain_put(object, 1)}};
  add_transfer(trace, true, object, 10);
  return trace;
}

/// The ids of the broken MUSTs.
inline std::string broken(const trace::Trace& trace) {
  std::string ids;
  for (const Finding& finding : judge(trace).findings) {
    if (finding.rule->must) ids += (ids.empty() ? "" : " ") + finding.rule->id;
  }
  return ids;
}

inline std::string state_of(const char* rule, const trace::Trace& trace) {
  return std::string(name(judge(trace).states.at(find_rule(rule))));
}

}  // namespace objwire::judge::small
