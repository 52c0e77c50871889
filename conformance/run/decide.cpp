#include "run/decide.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "run/operations.hpp"

namespace objwire::run {
namespace {

using judge::RuleState;

// A SHOULD is reported only by the vectors that cite it, since one that a peer never keeps would otherwise colour every
// case. The exception is one that makes a call fail. After an error of the harness the trace may have gaps, and only a
// crash or a hang is certain.
bool is_reported(const judge::Finding& finding, const Case& which, const CaseRecord& recording) {
  if (recording.error) return finding.is_crash_or_hang;
  return finding.rule->must || finding.is_refused_by_s3 ||
         std::ranges::count(which.vector->rules, finding.rule->id) > 0;
}

void set_verdict(CaseResult& result, Verdict verdict, std::string message) {
  result.verdict = verdict;
  result.message = std::move(message);
}

// For a case in which no MUST was seen broken.
void decide_without_breach(CaseResult& result, const Case& which, const CaseRecord& recording) {
  const judge::Rule* subject = judge::find_rule(which.vector->rules.front());
  const auto state = result.states.find(subject);
  if (recording.skip && (result.findings.empty() || which.mandatory)) {
    set_verdict(result, Verdict::skip, recording.skip->what());
    result.worth_retrying = recording.skip->transient;
  } else if (!result.findings.empty()) {
    set_verdict(result, Verdict::warn, result.findings.front().seen);
  } else if (recording.unexpected && which.vector->built_in) {
    set_verdict(result, Verdict::error,
                *recording.unexpected + ". No rule was seen broken, which shows a gap in objwire's rules or vectors");
  } else if (recording.unexpected) {
    set_verdict(result, Verdict::fail, *recording.unexpected);
  } else if (state != result.states.end() && state->second == RuleState::inconclusive) {
    // The client has done all that was asked of it, and is not incomplete.
    set_verdict(result, Verdict::skip,
                fmt::format("the client uses memory that the suite cannot see, so nothing shows {}", subject->id));
    result.mandatory = false;
  }
}

}  // namespace

CaseResult decide(const Case& which, const CaseRecord& recording) {
  CaseResult result{which.id, which.vector, which.mandatory};
  const trace::Trace& trace = recording.trace;
  const judge::Judgement judgement = judge::judge(trace);
  if (!recording.error) result.states = judgement.states;
  for (const judge::Finding& finding : judgement.findings) {
    if (!is_reported(finding, which, recording)) continue;
    result.findings.push_back(finding);
    result.states[finding.rule] = RuleState::broken;
  }
  result.timeline = timeline(trace, result.findings);
  result.variants = judgement.variants;
  result.operations = operations_in(trace, result.findings);

  if (std::ranges::any_of(result.findings, &judge::Finding::fails)) {
    set_verdict(result, Verdict::fail, result.findings.front().seen);
  } else if (const auto trouble = recording.error ? recording.error : judgement.lab_problem) {
    set_verdict(result, Verdict::error, *trouble);
  } else {
    decide_without_breach(result, which, recording);
  }
  return result;
}

void add_server_trouble(CaseResult& result, const std::string& trouble) {
  trace::Trace check{.judge_server = true};
  check.served.push_back({.request = {"HEAD", "/"}, .problem = trouble});
  for (judge::Finding finding : judge::judge(check).findings) {
    finding.seen = "after this case, " + trouble;
    set_verdict(result, Verdict::fail,
                result.verdict == Verdict::fail ? result.message + "; " + trouble : finding.seen);
    if (std::exchange(result.states[finding.rule], RuleState::broken) != RuleState::broken)
      result.findings.push_back(finding);
  }
  std::ranges::stable_partition(result.findings, &judge::Finding::fails);
  result.server_trouble = trouble;
}

void redact(CaseResult& result, const std::function<std::string(const std::string&)>& without_secrets) {
  result.message = without_secrets(result.message);
  for (judge::Finding& finding : result.findings) finding.seen = without_secrets(finding.seen);
  for (Moment& moment : result.timeline) moment.text = without_secrets(moment.text);
}

}  // namespace objwire::run
