#include "run/phases.hpp"

#include <algorithm>
#include <set>

#include "model/facts.hpp"

namespace objwire::run {

std::vector<Phase> phases_of(const trace::Trace& trace, const std::string& label) {
  const judge::Facts facts(trace);
  std::vector<Phase> phases;
  std::set<std::string> asked_before;
  for (const judge::View& request : trace.judge_client ? facts.asked : facts.served) {
    if (request.x.step != label || request.s3.operation == wire::Operation::control) continue;
    const trace::Request& sent = request.x.request;
    const bool is_new =
        asked_before.insert(sent.method + sent.target + request.asked_with("range").value_or("")).second;
    const Phase::Kind kind{request.s3.operation, request.has_token(), !is_new};
    if (trace.judge_client) phases.push_back({kind});
    for (const trace::Access* access : request.accesses) {
      if (const auto offset = request.x.window->offset_of(access->remote))
        phases.push_back({kind, {*offset, access->remote.length}});
    }
  }
  std::ranges::stable_sort(phases, {}, [](const Phase& phase) { return phase.bytes.offset; });
  return phases;
}

}  // namespace objwire::run
