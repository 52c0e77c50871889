#include "model/evidence.hpp"

#include <algorithm>

namespace objwire::judge {

Evidence evidence_in(const trace::Trace& trace) {
  using enum Evidence;
  Evidence found = trace.is_live ? http : whole_case | plain_request | stored_object;
  const auto shows_bytes = [](const trace::Exchange& x) {
    return x.window && x.window->usable && (x.window->at_answer || x.window->at_end);
  };
  if (trace.has_access_log) found = found | access_log | memory;
  if (trace.has_access_log && !trace.is_live) found = found | nic_faults;
  if (std::ranges::any_of(trace.served, shows_bytes)) found = found | window_bytes | memory;
  if (trace.judge_client && !trace.is_live) {
    found = found | calls;
    if (std::ranges::none_of(trace.calls, &trace::Call::hidden_buffer)) found = found | caller_buffer;
  }
  return found;
}

}  // namespace objwire::judge
