#include "explore/explore.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "explore/scenarios.hpp"
#include "explore/trials.hpp"
#include "mutants/mutants.hpp"
#include "run/operations.hpp"
#include "steps/vector_file.hpp"

namespace objwire::explore {
namespace {

using run::CaseResult;
using run::Verdict;

constexpr std::size_t round_size = 48;
constexpr std::size_t most_errors_kept = 3;
constexpr int most_confirmations = 5;

std::vector<std::string> legal_servers() {
  std::vector<std::string> names;
  for (const mutants::Mutant& peer : mutants::all()) {
    if (peer.rule.empty() && peer.server != nullptr) names.emplace_back(peer.name);
  }
  return names;
}

class Explorer {
 public:
  Explorer(run::Session& session, const run::Options& options, const Settings& settings,
           std::list<vector::Vector>& vectors)
      : session_(session), role_(options.role), settings_(settings), vectors_(vectors), chooser_(options.seed) {}

  std::vector<CaseResult> run() {
    const io::Deadline end = io::after(io::Milliseconds(static_cast<std::int64_t>(settings_.seconds * 1000)));
    do {
      run_round();
    } while (io::Clock::now() < end && !session_.is_stopping() && !has_found_enough());

    const auto moved = [](const auto& operation) { return operation.second == "rdma"; };
    if (std::ranges::none_of(others_.operations, moved)) {
      others_.verdict = Verdict::skip;
      others_.message = "no payload moved by RDMA";
    }
    others_.vector = &vectors_.emplace_back(others_.id, role_, "The generated cases that broke no rule.");
    found_.push_back(others_);
    return std::move(found_);
  }

  std::vector<std::string> notes() {
    std::vector<std::string> all = notes_;
    std::vector<std::string> counts;
    for (const auto& [verdict, count] : counts_) counts.push_back(fmt::format("{} {}", count, name(verdict)));
    all.push_back(fmt::format("{} cases were generated: {}. The report has one case for each broken rule.", generated_,
                              fmt::join(counts, ", ")));
    return all;
  }

 private:
  bool has_found_enough() const { return settings_.fail_fast && !reported_.empty(); }

  Draft generate() {
    const std::set<vector::Form>& offered = session_.forms();
    const std::vector<vector::Form> forms(offered.begin(), offered.end());
    // Core's token comes first, and gets most of the cases.
    const vector::Form form =
        forms.empty() ? vector::Form::text : forms[chooser_.chance(50) ? 0 : chooser_.below(forms.size())];
    return role_ == vector::Role::server ? server_scenario(chooser_, form)
                                         : client_scenario(chooser_, role_, form, servers_);
  }

  // A SHOULD is reported only where it is cited. The first rule is one of Core, so that every peer gets the case.
  std::vector<std::string> rules_to_cite() const {
    std::vector<std::string> ids{"ERR-1"};
    for (const judge::Rule& rule : judge::rules()) {
      if (!rule.must && !reported_.contains({&rule, false})) ids.push_back(rule.id);
    }
    return ids;
  }

  void run_round() {
    std::vector<Draft> drafts;
    std::vector<Chooser::Choices> choices;
    for (std::size_t count = 0; count < round_size; ++count) {
      drafts.push_back(generate());
      choices.push_back(chooser_.end_case());
    }
    const Trials trials(session_, drafts, fmt::format("explore.round-{}", ++rounds_), rules_to_cite());
    for (std::size_t index = 0; index < drafts.size(); ++index) {
      const CaseResult& result = trials.result(index);
      ++generated_;
      ++counts_[result.verdict];
      chooser_.learn(choices[index], result);
      add_to_others(result);
      if (result.verdict == Verdict::error && counts_[Verdict::error] <= most_errors_kept)
        keep(drafts[index], result, free_id("error"), {"ERR-1"});
    }
    // Failures come first, so that stopping at a warning cannot hide one.
    for (const bool fails : {true, false}) {
      for (std::size_t index = 0; index < drafts.size(); ++index) {
        const CaseResult& result = trials.result(index);
        for (const judge::Finding& finding : result.findings) {
          const Breach breach{finding.rule, finding.fails()};
          if (result.blames() && breach.fails == fails && !has_found_enough() && reported_.insert(breach).second)
            report(drafts[index], result, breach);
        }
      }
    }
  }

  void add_to_others(const CaseResult& result) {
    for (const auto& [rule, state] : result.states) {
      if (state != judge::RuleState::broken) others_.states[rule] = std::max(others_.states[rule], state);
    }
    for (const auto& [operation, status] : result.operations)
      others_.operations[operation] = run::combined_status(others_.operations[operation], status);
    others_.variants.insert(result.variants.begin(), result.variants.end());
    others_.seconds += result.seconds;
  }

  void report(const Draft& original, const CaseResult& result, const Breach& breach) {
    const judge::Rule& rule = *breach.rule;
    const std::string id = free_id(trace::lower(rule.id));
    const Draft smallest = shrink(session_, original, breach);
    for (int tries = 0; tries < most_confirmations && !session_.is_stopping(); ++tries) {
      const Trials again(session_, {smallest}, id, {rule.id});
      if (shows(again.result(0), breach)) return keep(smallest, again.result(0), id, {rule.id});
    }
    notes_.push_back(
        fmt::format("{} was seen once, and not confirmed. It may depend on timing, or on other cases.", id));
    keep(original, result, id, {rule.id});
  }

  // A vector that an earlier run has saved is never replaced.
  std::string free_id(const std::string& name) const {
    for (int number = 1;; ++number) {
      std::string id = number == 1 ? "explore." + name : fmt::format("explore.{}-{}", name, number);
      const bool is_saved = !settings_.folder.empty() && std::filesystem::exists(path_of(id));
      if (!is_saved && std::ranges::count(vectors_, id, &vector::Vector::id) == 0) return id;
    }
  }

  std::filesystem::path path_of(const std::string& id) const {
    return std::filesystem::path(settings_.folder) / (id + ".json");
  }

  void keep(const Draft& draft, CaseResult result, const std::string& id, const std::vector<std::string>& rules) {
    const std::string text = draft.text(id, rules, "Found by objwire explore.");
    result.id = id + result.id.substr(result.vector->id.size());
    result.vector = &vectors_.emplace_back(vector::parse(id, text).front());
    found_.push_back(std::move(result));
    if (settings_.folder.empty()) return;
    std::ofstream file(path_of(id));
    if (!(file << text << std::flush)) io::fail("cannot write " + path_of(id).string());
  }

  run::Session& session_;
  const vector::Role role_;
  const Settings& settings_;
  std::list<vector::Vector>& vectors_;
  Chooser chooser_;
  const std::vector<std::string> servers_ = legal_servers();

  std::size_t rounds_ = 0;
  std::size_t generated_ = 0;
  std::map<Verdict, std::size_t> counts_;
  std::set<Breach> reported_;
  std::vector<CaseResult> found_;
  CaseResult others_{.id = "explore.generated", .mandatory = true};
  std::vector<std::string> notes_;
};

}  // namespace

run::RunResult explore(const run::Options& options, const Settings& settings, std::list<vector::Vector>& vectors) {
  if (std::error_code error; !settings.folder.empty()) {
    std::filesystem::create_directories(settings.folder, error);
    if (error) throw io::Error(fmt::format("cannot save vectors in {}: {}", settings.folder, error.message()));
  }
  std::vector<std::string> notes;
  // The written vectors are not run. They only tell the survey which features of S3 to look for.
  std::vector<vector::Vector> samples = vector::load({});
  std::erase_if(samples, [](const vector::Vector& one) { return one.past || one.bucket != vector::Bucket::usual; });
  run::RunResult result = run::run_session(options, samples, [&](run::Session& session) {
    Explorer explorer(session, options, settings, vectors);
    std::vector<CaseResult> cases = explorer.run();
    notes = explorer.notes();
    return cases;
  });
  result.explored = true;
  result.options.filters = {"explore.*"};
  if (!settings.folder.empty()) result.options.vector_folders = {settings.folder};
  if (settings.folder.empty() && result.cases.size() > 1)
    notes.emplace_back(
        "Give --save DIR to keep these cases as vectors, which the test commands run with --vectors DIR.");
  result.notes.insert(result.notes.end(), notes.begin(), notes.end());
  return result;
}

}  // namespace objwire::explore
