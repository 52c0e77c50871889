#include "run/case.hpp"

#include <algorithm>

#include "bindings/dialects.hpp"
#include "model/facts.hpp"
#include "mutants/mutants.hpp"
#include "run/operations.hpp"
#include "run/saved/writer.hpp"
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

CaseRecord perform(Lab& lab, const Case& which, Adapter* adapter) {
  if (adapter == nullptr) return ServerCase(lab, which).play();
  if (lab.endpoint) return ClientCase(lab, which, *adapter, nullptr).play();
  peers::ServerPolicy policy;
  if (!which.vector->server.empty()) {
    const mutants::Mutant& variant = mutants::find(which.vector->server);
    if (variant.server == nullptr || !variant.rule.empty())
      throw io::Error(which.vector->server + " is not a legal server");
    variant.server(policy);
  }
  // A client that has to pick one device takes the first, so on real devices the last one makes a path between two.
  peers::Server server(lab.credentials, {lab.devices.rbegin(), lab.devices.rend()}, policy);
  return ClientCase(lab, which, *adapter, &server).play();
}

// Performs the case, and adds to its record what the run as a whole knows.
static CaseRecord record_case(Lab& lab, const Profile& profile, const Case& which, Adapter* adapter) {
  const trace::Stamp start = lab.stamp();
  CaseRecord recording = perform(lab, which, adapter);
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
  if (lab.nic) trace.registrations = lab.nic->registrations(rkeys_in(trace), label, start);
  return recording;
}

CaseResult decide(const Case& which, const CaseRecord& recording) {
  CaseResult result{which.id, which.vector, which.mandatory};
  const trace::Trace& trace = recording.trace;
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
  }
  result.timeline = timeline(trace, result.findings);
  if (result.verdict != Verdict::fail && trouble) {
    result.verdict = Verdict::error;
    result.message = *trouble;
  } else if (recording.skip &&
             (result.verdict == Verdict::pass || (result.verdict == Verdict::warn && which.mandatory))) {
    result.verdict = Verdict::skip;
    result.message = recording.skip->what();
    result.worth_retrying = recording.skip->transient;
  }
  if (trace.judge_server) result.variants = judgement.variants;
  result.operations = operations_in(trace, result.findings);
  return result;
}

void redact(CaseResult& result, const std::function<std::string(const std::string&)>& without_secrets) {
  result.message = without_secrets(result.message);
  for (judge::Finding& finding : result.findings) finding.seen = without_secrets(finding.seen);
  for (Moment& moment : result.timeline) moment.text = without_secrets(moment.text);
}

void blame_for_trouble(CaseResult& result, const std::string& trouble) {
  const judge::Rule* rule = judge::find_rule("ERR-1");
  if (std::ranges::count(result.findings, rule, &judge::Finding::rule) == 0)
    result.findings.push_back({rule, "after this case, " + trouble});
  result.message = result.verdict == Verdict::fail ? result.message + "; " + trouble : result.findings.back().seen;
  std::ranges::stable_partition(result.findings, [](const judge::Finding& finding) { return finding.rule->must; });
  result.verdict = Verdict::fail;
  result.server_trouble = trouble;
}

CaseResult run_case(Lab& lab, const Profile& profile, const Case& which, Adapter* adapter, saved::Writer* traces) {
  const auto start = io::Clock::now();
  const CaseRecord recording = record_case(lab, profile, which, adapter);
  CaseResult result = decide(which, recording);
  redact(result, [&](const std::string& text) { return lab.redacted(text); });
  // A client that hangs only when it meets a fault costs little time, since its cases run side by side.
  const auto is_faulty = [](const vector::Step* step) { return step->nic || !step->faults.empty(); };
  result.hung = recording.server_hung ||
                (adapter != nullptr && adapter->hung() && std::ranges::none_of(which.vector->all_steps(), is_faulty));
  result.seconds = std::chrono::duration<double>(io::Clock::now() - start).count();
  if (traces != nullptr) result.trace_file = traces->save(lab, which, recording);
  return result;
}

}  // namespace objwire::run
