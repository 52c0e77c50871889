#include "run/operations.hpp"

#include <algorithm>

#include "model/facts.hpp"

namespace objwire::run {
namespace {

// Empty if the exchange says nothing about its operation, as when S3 refuses it or the payload is empty.
std::string_view transfer_status(const judge::View& view, const trace::Trace& trace,
                                 const std::vector<judge::Finding>& findings) {
  bool at_fault = false;
  bool risks_data = false;
  for (const judge::Finding& finding : findings) {
    if (finding.at != view.x.sent || !finding.rule->must || finding.rule->role != "server") continue;
    at_fault = true;
    risks_data = risks_data || finding.rule->risks_data();
  }
  if (view.by_rdma()) {
    // Without the NIC's log, the server's word stands unless a rule shows that the data is in doubt.
    const auto moved_bytes = [](const trace::Access* access) { return access->moved > 0; };
    if (trace.has_access_log ? std::ranges::any_of(view.accesses, moved_bytes) : !risks_data) return "rdma";
  }
  const bool ignored = view.outcome == wire::Outcome::ignored;
  if (view.outcome == wire::Outcome::declined || (ignored && view.s3.is_get()))
    return risks_data ? "failed" : "declined";
  const bool stored_nothing = ignored && view.x.request.body.empty() && view.window_size() > 0;
  return at_fault || stored_nothing ? "failed" : "";
}

}  // namespace

std::map<std::string, std::string> operations_in(const trace::Trace& trace,
                                                 const std::vector<judge::Finding>& findings) {
  std::map<std::string, std::string> seen;
  const judge::Facts facts(trace);
  for (const judge::View& view : facts.served) {
    if (!view.token.token || !view.s3.is_transfer()) continue;
    const std::string_view status = transfer_status(view, trace, findings);
    if (status.empty() || (!trace.judge_server && status != "rdma")) continue;
    const auto note = [&](const char* operation) { seen[operation] = combined_status(seen[operation], status); };
    if (view.s3.is_put()) {
      note(view.s3.operation == wire::Operation::put_object ? "put" : "upload-part");
      continue;
    }
    const bool ranged = view.asked_with("range").has_value();
    note(ranged ? "ranged-get" : "get");
    // A client may add a range to every GET.
    if (ranged && status == "rdma" && trace.judge_client) note("get");
  }
  return seen;
}

std::string combined_status(std::string_view one, std::string_view other) {
  for (const char* status : {"rdma", "failed", "declined"}) {
    if (one == status || other == status) return status;
  }
  return "untested";
}

}  // namespace objwire::run
