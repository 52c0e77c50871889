#include "run/case.hpp"

#include <algorithm>

#include "model/facts.hpp"
#include "mutants/mutants.hpp"
#include "steps/client_case.hpp"
#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

using vector::Role;

// No checker objected to an outcome that the vector rules out, so the vector's own first rule has to stand for it.
const judge::Rule* rule_for_unexpected(const Case& which, const trace::Trace& trace) {
  if (which.vector->role != Role::pair) return judge::find_rule(which.vector->rules.front());
  const bool server_erred = std::ranges::any_of(trace.served, [](const trace::Exchange& exchange) {
    return exchange.window && !exchange.disturbed && exchange.response && !exchange.response->ok();
  });
  const std::string& feature = judge::find_rule(which.vector->rules.front())->feature;
  if (feature == "batch") return judge::find_rule(server_erred ? "BAT-2" : "BAT-8");
  if (feature == "queue") return judge::find_rule(server_erred ? "QUE-2" : "QUE-15");
  return judge::find_rule(server_erred ? "OPS-1" : "REP-8");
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
  peers::Server server(lab.credentials, {lab.devices.rbegin(), lab.devices.rend()}, policy);
  return ClientCase(lab, which, *adapter, &server).run();
}

std::map<std::string, std::string> operations_in(const trace::Trace& trace) {
  std::map<std::string, std::string> seen;
  for (const trace::Exchange& exchange : trace.served) {
    const judge::View view(exchange);
    if (!view.token.token || !view.s3.is_transfer() || (!trace.judge_server && !view.by_rdma())) continue;
    const bool ranged = view.asked_with("range").has_value();
    const int index = view.s3.is_get() ? (ranged ? 1 : 0) : view.s3.operation == wire::Operation::put_object ? 2 : 3;
    const std::string operation(headline_operations[index]);
    if (view.by_rdma()) seen[operation] = "rdma";
    // A client may add a range to every GET.
    if (view.by_rdma() && ranged && trace.judge_client) seen["get"] = "rdma";
    if (view.outcome == wire::Outcome::declined || view.outcome == wire::Outcome::ignored)
      seen.emplace(operation, "declined");
  }
  return seen;
}

CaseResult run_case(Lab& lab, const Profile& profile, const Case& which, Adapter* adapter) {
  CaseResult result{which.id, which.vector, which.mandatory};
  const auto start = io::Clock::now();
  CaseRecord recording = record_case(lab, which, adapter);
  if (io::interrupted()) throw io::Interrupted();
  trace::Trace& trace = recording.trace;
  for (const trace::Exchange& exchange : trace.asked) {
    if (const auto dialect = foreign_dialect(exchange.request)) throw OtherDialect(*dialect);
  }
  trace.judge_server = which.vector->role != Role::client;
  trace.judge_client = which.vector->role != Role::server;
  trace.has_access_log = lab.nic && !recording.error;
  trace.server_ignores_tokens = lab.server_ignores_tokens;
  trace.declared = profile.capabilities;
  if (which.form != vector::Form::text) trace.declared.insert(profile.features.begin(), profile.features.end());
  if (which.form == vector::Form::rc) trace.declared.insert("transport:rc");
  const judge::Judgement judgement = judge::judge(trace);

  // A SHOULD that a peer never keeps would otherwise colour every case. After an error only a crash or hang is sure.
  for (const judge::Finding& finding : judgement.findings) {
    const std::string& id = finding.rule->id;
    const bool cited = std::ranges::find(which.vector->rules, id) != which.vector->rules.end();
    if (recording.error ? id == "ERR-1" || id == "ERR-5" : finding.rule->must || cited)
      result.findings.push_back(finding);
  }
  const auto trouble = recording.error ? recording.error : judgement.lab_problem;
  if (result.findings.empty() && recording.unexpected && !recording.skip && !trouble) {
    result.findings.push_back({rule_for_unexpected(which, trace), *recording.unexpected});
  }

  if (!result.findings.empty()) {
    result.verdict = result.findings.front().rule->must ? Verdict::fail : Verdict::warn;
    result.message = result.findings.front().seen;
    result.timeline = timeline(trace, result.findings.front());
  }
  if (result.verdict != Verdict::fail && trouble) {
    result.verdict = Verdict::error;
    result.message = *trouble;
  } else if (recording.skip &&
             (result.verdict == Verdict::pass || (result.verdict == Verdict::warn && which.mandatory))) {
    result.verdict = Verdict::skip;
    result.message = recording.skip->what();
    result.worth_retrying = recording.skip->transient;
  }
  result.message = lab.redacted(result.message);
  for (judge::Finding& finding : result.findings) finding.seen = lab.redacted(finding.seen);
  for (Moment& moment : result.timeline) moment.text = lab.redacted(moment.text);
  // A client that hangs only when it meets a fault costs little time, since its cases run side by side.
  result.hung =
      recording.server_hung || (adapter != nullptr && adapter->hung() && !needs_of(*which.vector).injects_faults);
  if (trace.judge_server) result.variants = judgement.variants;
  result.operations = operations_in(trace);
  if (result.verdict == Verdict::fail)
    std::erase_if(result.operations, [](auto& entry) { return entry.second == "rdma"; });
  result.seconds = std::chrono::duration<double>(io::Clock::now() - start).count();
  return result;
}

}  // namespace objwire::run
