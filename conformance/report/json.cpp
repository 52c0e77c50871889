#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/conclusion.hpp"
#include "report/summary.hpp"

namespace objwire::report {
namespace {

using Json = nlohmann::ordered_json;
using run::Verdict;

std::string dump(const Json& document) { return document.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

Json case_json(const run::RunResult& run, const run::CaseResult& result, const Report& report) {
  const bool blames = first_finding(result) != nullptr;
  Json entry{{"id", result.id},
             {"vector", result.vector->id},
             {"group", result.vector->group()},
             {"verdict", name(result.verdict)},
             {"side", blames ? result.findings.front().rule->role : std::string(name(run.options.role))},
             {"requirements", blames ? std::vector{result.findings.front().rule->id} : result.vector->rules},
             {"message", result.message},
             {"mandatory", result.mandatory},
             {"seconds", result.seconds}};
  if (result.known_failure) entry["known_failure"] = *result.known_failure;
  if (report.verbose || result.blames()) {
    const bool whole = report.verbose || !blames;
    entry["timeline"] =
        run::lines_of(whole ? result.timeline : run::excerpt(result.timeline, *result.findings.front().rule));
  }
  const std::string replay = result.blames() ? replay_command(run, report.program, result.id) : "";
  if (!replay.empty()) entry["replay"] = replay;
  if (!blames) return entry;
  for (const judge::Finding& finding : result.findings) {
    const judge::Rule& rule = *finding.rule;
    entry["findings"].push_back({{"rule", rule.id},
                                 {"side", rule.role},
                                 {"class", rule.rule_class},
                                 {"expected", rule.text},
                                 {"seen", finding.seen},
                                 {"hint", rule.hint},
                                 {"also_without_token", finding.also_without_token}});
    if (const std::string library = library_behind(run, rule); !library.empty())
      entry["findings"].back()["library"] = library;
  }
  return entry;
}

Json run_json(const run::RunResult& result, const Report& report) {
  Json document{{"verdict", name(result.overall())},
                {"version", OBJWIRE_VERSION},
                {"role", result.watched ? "watch" : name(result.options.role)},
                {"fabric", fabric_name(result.options)},
                {"memory", result.options.device_memory ? "device" : "host"},
                {"device", result.device},
                {"seed", result.options.seed},
                {"filters", result.options.filters},
                {"excludes", result.options.excludes},
                {"features", result.features},
                {"forms", result.forms},
                {"variants", result.variants()},
                {"untested_musts", result.untested_musts()},
                {"notes", notes(result)},
                {"partial", result.stopped.has_value()},
                {"missing_s3_features", result.lacking_s3},
                {"server_limits", result.limits},
                {"libraries", Json::array()},
                {"headline", conclusion(result).text()},
                {"data_loss_rules", data_loss_rules(result)},
                {"undeclared_capabilities", result.undeclared},
                {"seconds", result.seconds}};
  for (const auto& [rule, state] : result.rule_states())
    document["rules"].push_back({{"id", rule->id}, {"state", judge::name(state)}});
  for (const run::OpenLibrary& library : result.libraries)
    document["libraries"].push_back({{"name", library.name}, {"rules", library.rules}});
  for (const std::string_view operation : run::headline_operations)
    document["operations"][std::string(operation)] = result.status_of(operation);
  document["levels"] = Json::object();
  for (const Level& level : levels(result)) document["levels"][std::string(level.name)] = level.verdict;
  for (const Verdict verdict : all_verdicts) {
    document["summary"][std::string(name(verdict))] = result.count(verdict);
  }
  document["cases"] = Json::array();
  for (const run::CaseResult& one : result.cases) document["cases"].push_back(case_json(result, one, report));
  return document;
}

Json matrix_json(const run::Matrix& matrix, const Report& report) {
  Json document{
      {"verdict", name(matrix.overall())}, {"version", OBJWIRE_VERSION}, {"summary", {}}, {"cases", Json::array()}};
  for (const run::Pairing& pairing : matrix.pairings) {
    Json pair{{"client", pairing.client}, {"server", pairing.server}};
    pair.update(run_json(pairing.result, report));
    for (const auto& [verdict, count] : pair["summary"].items()) {
      Json& total = document["summary"][verdict];
      total = count.get<std::size_t>() + (total.is_null() ? 0 : total.get<std::size_t>());
    }
    for (Json& one : pair["cases"]) {
      one["client"] = pairing.client;
      one["server"] = pairing.server;
      document["cases"].push_back(std::move(one));
    }
    pair.erase("cases");
    for (const vector::Form form : run::all_forms) pair["row"][std::string(name(form))] = pairing.cell(form);
    document["pairs"].push_back(std::move(pair));
  }
  return document;
}

}  // namespace

std::string to_json(const Report& report) {
  Json document = report.is_matrix() ? matrix_json(report.matrix, report) : run_json(report.first(), report);
  document["headline"] = conclusion(report).text();
  document["fabric"] = fabric_name(report.first().options);
  document["seed"] = report.first().options.seed;
  document["partial"] = report.matrix.is_partial();
  document["known_failure_problems"] = report.list_problems;
  document["exit_status"] = report.exit_status();
  return dump(document);
}

std::string to_json(const std::vector<run::Trial>& trials) {
  const bool legal = trials.front().mutant->rule.empty();
  const char* outcome = legal ? "passed" : "killed";
  Json document{{legal ? "peers" : "mutants", trials.size()},
                {outcome, std::ranges::count(trials, true, &run::Trial::as_expected)}};
  if (!legal) {
    const run::Coverage coverage = run::coverage(trials);
    document["musts"] = coverage.musts();
    document["musts_covered"] = coverage.covered.size();
    document["musts_unobservable"] = coverage.unobservable.size();
    document["uncovered"] = coverage.uncovered;
  }
  for (const auto& [mutant, as_expected, detail] : trials) {
    document["matrix"].push_back({{"mutant", mutant->name},
                                  {"side", mutant->server != nullptr ? "server" : "client"},
                                  {"what", mutant->what},
                                  {"rule", mutant->rule},
                                  {"vector", mutant->vector},
                                  {outcome, as_expected},
                                  {"message", detail}});
  }
  return dump(document);
}

}  // namespace objwire::report
