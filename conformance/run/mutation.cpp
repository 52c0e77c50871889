#include "run/mutation.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "io/process.hpp"
#include "run/saved/writer.hpp"
#include "run/suite.hpp"

namespace objwire::run {
namespace {

using vector::Role;

Options options_for(const mutants::Mutant& mutant, const Options& base) {
  Options options = base;
  const std::string peer = "exec " + io::shell_quote(io::own_path()) + " peer";
  options.role = mutant.server != nullptr ? Role::server : Role::client;
  if (mutant.server != nullptr) {
    options.launch = fmt::format("{} server --mutant {} --listen 127.0.0.1:{{port}}", peer, mutant.name);
    options.declare = {"linearizable"};
  } else {
    options.adapter = fmt::format("{} client --mutant {}", peer, mutant.name);
  }
  options.filters.clear();
  options.jobs = 0;
  if (!mutant.rule.empty()) {
    options.filters.emplace_back(mutant.vector);
    options.jobs = 1;
  }
  return options;
}

std::string summary(const CaseResult& result) {
  return fmt::format("{}: {} {} {}", result.id, name(result.verdict),
                     result.findings.empty() ? "" : result.findings.front().rule->id, result.message);
}

Trial try_one(const mutants::Mutant& mutant, const Options& base, const std::string& traces_folder,
              const std::vector<vector::Vector>& vectors) {
  const Options options = options_for(mutant, base);
  const bool legal = mutant.rule.empty();
  const auto cites = [&](const vector::Vector& vector) {
    return vector.role == options.role && vector.id == mutant.vector &&
           std::ranges::find(vector.rules, mutant.rule) != vector.rules.end();
  };
  if (!legal && std::ranges::none_of(vectors, cites)) {
    return {&mutant, false,
            fmt::format("no {} vector \"{}\" cites {}", name(options.role), mutant.vector, mutant.rule)};
  }
  const auto decisive = [&](const CaseResult& result) {
    if (legal) return result.verdict == Verdict::fail || result.verdict == Verdict::error;
    return std::ranges::any_of(result.findings,
                               [&](const judge::Finding& finding) { return finding.rule->id == mutant.rule; });
  };
  try {
    std::optional<saved::Writer> traces;
    if (!traces_folder.empty()) traces.emplace(std::filesystem::path(traces_folder) / mutant.name);
    const RunResult run = run_suite(
        options, vectors, [&](const CaseResult& result, std::size_t) { return !decisive(result); },
        traces ? &*traces : nullptr);
    if (io::interrupted()) throw io::Interrupted();
    if (traces) traces->finish({{{"", "", run}}}, vectors);
    const auto found = std::ranges::find_if(run.cases, decisive);
    if ((found == run.cases.end()) == legal) return {&mutant, true};
    return {&mutant, false, summary(legal ? *found : run.cases.front())};
  } catch (const io::Error& error) {
    return {&mutant, false, error.what()};
  }
}

}  // namespace

std::vector<Trial> try_mutants(const Options& base, bool legal, const std::string& traces_folder,
                               const std::vector<vector::Vector>& vectors,
                               const std::function<void(const Trial&, std::size_t)>& progress) {
  const auto devices = io::Device::open_all(base.verbs);
  const bool on_infiniband = !devices.empty() && devices.front()->is_infiniband();
  std::vector<Trial> trials;
  for (const mutants::Mutant& mutant : mutants::all()) {
    const auto named = [&](const std::string& glob) {
      return fnmatch(glob.c_str(), std::string(mutant.name).c_str(), 0) == 0;
    };
    const auto needs_infiniband = [&](const vector::Vector& vector) {
      return vector.id == mutant.vector && vector.link == vector::Link::infiniband;
    };
    if (!legal && std::ranges::any_of(vectors, needs_infiniband) != on_infiniband) continue;
    if (mutant.rule.empty() == legal && (base.filters.empty() || std::ranges::any_of(base.filters, named)))
      trials.push_back({&mutant});
  }
  if (trials.empty()) throw io::Error("no mutant's name matches the filter, on this link layer");
  if (!traces_folder.empty()) saved::make_empty_folder(traces_folder);
  std::mutex mutex;
  side_by_side(trials.size(),
               base.jobs != 0 ? base.jobs
               : legal        ? 2
                              : 6,
               [&](std::size_t index, unsigned) {
                 trials[index] = try_one(*trials[index].mutant, base, traces_folder, vectors);
                 const std::lock_guard lock(mutex);
                 progress(trials[index], trials.size());
               });
  return trials;
}

Coverage coverage(const std::vector<Trial>& trials) {
  Coverage result;
  for (const judge::Rule& rule : judge::rules()) {
    if (!rule.must) continue;
    const bool killed = std::ranges::any_of(
        trials, [&](const Trial& trial) { return trial.as_expected && trial.mutant->rule == rule.id; });
    (killed ? result.covered : rule.unobservable.empty() ? result.uncovered : result.unobservable).push_back(rule.id);
  }
  return result;
}

}  // namespace objwire::run
