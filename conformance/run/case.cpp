#include "run/case.hpp"

#include <algorithm>

#include "bindings/dialects.hpp"
#include "mutants/mutants.hpp"
#include "run/decide.hpp"
#include "run/saved/writer.hpp"
#include "steps/client_case.hpp"
#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

using vector::Role;

std::set<std::uint32_t> rkeys_in(const trace::Trace& trace) {
  std::set<std::uint32_t> rkeys;
  for (const auto* exchanges : {&trace.served, &trace.asked}) {
    for (const trace::Exchange& exchange : *exchanges) {
      if (exchange.ring) rkeys.insert(exchange.ring->place.rkey);
      if (!exchange.window) continue;
      for (const trace::Segment& segment : exchange.window->segments) rkeys.insert(segment.rkey);
    }
  }
  return rkeys;
}

}  // namespace

CaseRecord record_case(Lab& lab, const Case& which, Adapter* adapter) {
  if (adapter == nullptr) return ServerCase(lab, which).run();
  if (lab.endpoint) return ClientCase(lab, which, *adapter, nullptr).run();
  peers::ServerPolicy policy;
  if (!which.vector->server.empty()) {
    const mutants::Mutant& variant = mutants::find(which.vector->server);
    if (variant.server == nullptr || !variant.rule.empty())
      throw io::Error(which.vector->server + " is not a legal server");
    variant.server(policy);
  }
  // A client that has to pick one device takes the first, so on real devices the last one makes a path between two.
  wire::Credentials credentials = lab.credentials;
  if (!which.vector->region.empty()) credentials.region = which.vector->region;
  peers::Server server(credentials, {lab.devices.rbegin(), lab.devices.rend()}, policy);
  return ClientCase(lab, which, *adapter, &server).run();
}

// Performs the case, and adds to its record what the run as a whole knows.
static CaseRecord record_whole_case(Lab& lab, const Profile& profile, const Case& which, Adapter* adapter) {
  const trace::Stamp start = lab.stamp();
  CaseRecord recording = record_case(lab, which, adapter);
  if (io::interrupted()) throw io::Interrupted();
  trace::Trace& trace = recording.trace;
  for (const trace::Exchange& exchange : trace.asked) {
    if (const auto dialect = wire::foreign_dialect(exchange.request)) throw OtherDialect(*dialect);
  }
  trace.judge_server = which.vector->role != Role::client;
  trace.judge_client = which.vector->role != Role::server;
  trace.has_access_log = lab.nic && !recording.error;
  trace.server_ignores_tokens = lab.server_ignores_tokens;
  trace.declared = profile.capabilities;
  if (which.form != vector::Form::text) trace.declared.insert(profile.features.begin(), profile.features.end());
  if (which.form == vector::Form::rc) trace.declared.insert("transport:rc");
  const auto label = adapter != nullptr ? std::optional(adapter->label()) : std::nullopt;
  const nic::FileId memory = adapter != nullptr ? adapter->memory().file_id() : nic::FileId{};
  if (lab.nic) trace.registrations = lab.nic->registrations(rkeys_in(trace), label, memory, start);
  return recording;
}

CaseResult run_case(Lab& lab, const Profile& profile, const Case& which, Adapter* adapter, saved::Writer* traces) {
  const auto start = io::Clock::now();
  CaseRecord recording = record_whole_case(lab, profile, which, adapter);
  CaseResult result = decide(which, recording);
  if (lab.endpoint && std::ranges::any_of(result.findings, &judge::Finding::wants_plain_comparison)) {
    recording.trace.plain_faults = lab.plain_faults();
    result = decide(which, recording);
  }
  if (!which.vector->cross.empty()) result.phases = phases_of(recording.trace, which.vector->cross);
  redact(result, [&](const std::string& text) { return lab.redacted(text); });
  // A client that hangs only when it meets a fault costs little time, since its cases run side by side.
  result.hung =
      recording.server_hung || (adapter != nullptr && adapter->hung() && !needs_of(*which.vector).injects_faults);
  result.seconds = std::chrono::duration<double>(io::Clock::now() - start).count();
  if (traces != nullptr) result.trace_file = traces->save(lab, which, recording);
  return result;
}

}  // namespace objwire::run
