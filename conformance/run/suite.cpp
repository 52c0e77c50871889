#include "run/suite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <shared_mutex>

#include "io/stall_detector.hpp"
#include "run/case.hpp"
#include "run/crossing.hpp"
#include "run/decide.hpp"
#include "run/known_failures.hpp"
#include "run/limits.hpp"
#include "run/saved/writer.hpp"
#include "run/survey.hpp"

namespace objwire::run {
namespace {

using vector::Role;

// Each hang costs a whole time limit and each crash a restart, so a peer that does either in every case would keep the
// run going for hours. The verdict is certain after the first.
constexpr std::size_t most_hanging_vectors = 3;
constexpr std::size_t most_crashing_vectors = 40;

// Shorter than any time-out that a peer is likely to have, and longer than a busy machine keeps a thread waiting.
constexpr io::Milliseconds shortest_stall{500};
constexpr int most_stalled_tries = 4;

bool shows_dead_server(const CaseResult& result) {
  const auto is_such = [](const judge::Finding& one) { return one.is_crash_or_hang && one.rule->role == "server"; };
  return std::ranges::any_of(result.findings, is_such);
}

unsigned jobs_for(const Options& options) {
  if (options.jobs != 0) return options.jobs;
  // A client's cases mostly wait for deadlines.
  return options.role == Role::server ? 4 : 12;
}

class Suite final : public Session {
 public:
  Suite(const Options& options, const Progress& progress, saved::Writer* traces)
      : lab_(options), progress_(progress), traces_(traces), adapters_(jobs_for(options)) {}

  RunResult run_all(const std::vector<vector::Vector>& samples,
                    const std::function<std::vector<CaseResult>(Suite&)>& choose) {
    const auto start = io::Clock::now();
    if (traces_ != nullptr) traces_->begin(lab_);
    survey_peers(samples);
    RunResult result = conclude(choose(*this));
    result.seconds = std::chrono::duration<double>(io::Clock::now() - start).count();
    return result;
  }

  const std::set<vector::Form>& forms() const override { return profile_.forms; }
  bool is_stopping() const override { return stopping_; }

  std::vector<CaseResult> run(const std::vector<vector::Vector>& vectors) override {
    std::vector<CaseResult> results = run_cases(vectors);
    try {
      if (lab_.endpoint && !stopping_) lab_.remove_objects(lab_.bucket, lab_.prefix + "/");
    } catch (const io::Interrupted&) {
      stop(why_interrupted());
    } catch (const io::Error&) {  // The lab tries again at the end, and reports what is left.
    }
    return results;
  }

  // The cases that a crossing makes depend on earlier results, so the cases run in rounds.
  std::vector<CaseResult> run_cases(const std::vector<vector::Vector>& vectors) {
    cases_ = plan(vectors, lab_, profile_);
    undeclared_.merge(undeclared_capabilities(cases_, profile_));
    Crossing crossing(lab_, profile_);
    std::vector<CaseResult> all;
    while (!cases_.empty()) {
      run_round();
      std::vector<Case> next;
      for (std::size_t index = 0; index < cases_.size(); ++index) {
        CaseResult& result = results_[index];
        // The peer may take another course than it did before, and the fault then finds nothing to strike.
        if (result.vector == nullptr || (cases_[index].written != nullptr && result.verdict == Verdict::skip)) continue;
        if (!stopping_) std::ranges::move(crossing.follow(cases_[index], result), std::back_inserter(next));
        all.push_back(std::move(result));
      }
      cases_ = std::move(next);
    }
    std::ranges::stable_sort(all, {}, &CaseResult::vector);
    return all;
  }

 private:
  void run_round() {
    planned_ += cases_.size();
    results_.assign(cases_.size(), {});
    first_casualty_.reset();
    try {
      for (const bool exclusive : {false, true}) {
        side_by_side(cases_.size(), exclusive ? 1 : jobs_for(lab_.options), [&](std::size_t index, unsigned worker) {
          if (cases_[index].exclusive != exclusive || stopping_) return;
          if (auto result = attempt(index, worker)) finish(index, std::move(*result));
        });
      }
    } catch (const io::Interrupted&) {
      stop(why_interrupted());
    }
    complete_results();
  }

  void survey_peers(const std::vector<vector::Vector>& vectors) {
    for (int tries = 1; tries <= most_stalled_tries; ++tries) {
      const std::uint64_t stalls = stalls_.count();
      const auto is_final = [&] { return stalls_.count() == stalls || tries == most_stalled_tries; };
      try {
        profile_ = survey(lab_, adapter(0), vectors);
        if (is_final()) break;
      } catch (const io::Error&) {
        if (is_final()) throw;
      }
    }
    adapters_[0].reset();
    if (!lab_.endpoint) return;
    // If the server can be started again, the cases will show what the survey's first tokens did to it. They need not
    // go as far past a limit as its measurement did.
    static const vector::Vector first_tokens{.id = "survey", .rules = {"ERR-1"}};
    auto trouble = revive_server();
    if (!stopping_) trouble = profile_.trouble_at_limit;
    if (!trouble) return;
    survey_result_ = {first_tokens.id, &first_tokens, true};
    add_server_trouble(*survey_result_, *trouble);
  }

  void complete_results() {
    // A crash that no case reproduced alone still happened.
    if (first_casualty_ && std::ranges::none_of(results_, shows_dead_server)) {
      results_[first_casualty_->first] = first_casualty_->second;
    }
    for (std::size_t index = 0; index < cases_.size() && stopped_; ++index) {
      const Case& which = cases_[index];
      if (results_[index].vector != nullptr) continue;
      results_[index] = {which.id, which.vector, which.mandatory, Verdict::skip,
                         which.skip.value_or("the run stopped before this case had ended")};
    }
  }

  RunResult conclude(std::vector<CaseResult> results) {
    if (survey_result_) results.insert(results.begin(), *survey_result_);
    std::vector<std::string> forms;
    for (const vector::Form form : profile_.forms) forms.emplace_back(name(form));
    RunResult result{lab_.options, profile_.client_name, profile_.features, forms, std::move(results), notes()};
    result.device = profile_.device;
    result.stopped = stopped_;
    result.undeclared = undeclared_;
    for (const auto& [limit, value] : profile_.limits) result.limits.emplace(name(limit), value);
    for (const auto& entry : profile_.lacking_s3) result.lacking_s3.push_back(entry.second);
    result.libraries = open_libraries_named(lab_.libraries_in_use());
    return result;
  }

  // A new process for each case, so that what a library remembers of one case cannot change the result of another.
  Adapter* adapter(unsigned worker) {
    if (lab_.options.role == Role::server) return nullptr;
    std::unique_ptr<Adapter>& running = adapters_[worker];
    if (!running || running->broken() || running->is_low_on_memory() || !lab_.options.reuse_adapters) {
      running.reset();
      running = Adapter::start(lab_);
      const std::lock_guard lock(mutex_);
      adapter_labels_.push_back(running->label());
    }
    return running.get();
  }

  CaseResult once(const Case& which, unsigned worker) {
    if (which.skip) return {which.id, which.vector, which.mandatory, Verdict::skip, *which.skip};
    try {
      return run_case(lab_, profile_, which, adapter(worker), traces_);
    } catch (const io::Interrupted&) {
      throw;
    } catch (const OtherDialect&) {
      throw;
    } catch (const std::exception& error) {
      return {which.id, which.vector, which.mandatory, Verdict::error, error.what()};
    }
  }

  // The peers' clocks run on while the suite is stopped, so a case that it slept through proves nothing against them.
  CaseResult once_awake(const Case& which, unsigned worker) {
    for (int tries = 0; tries < most_stalled_tries; ++tries) {
      const std::uint64_t stalls = stalls_.count();
      CaseResult result = once(which, worker);
      if (result.verdict == Verdict::pass || which.skip || stalls_.count() == stalls) return result;
    }
    return {which.id, which.vector, which.mandatory, Verdict::error,
            "the suite itself was stopped, or got no processor time, whenever it tried this case"};
  }

  // Needs the exclusive turn. Returns what was wrong with the server.
  std::optional<std::string> revive_server() {
    const std::uint64_t stalls = stalls_.count();
    auto trouble = stopping_ ? std::nullopt : lab_.server_trouble();
    if (trouble && stalls_.count() != stalls) trouble = lab_.server_trouble();
    if (!trouble) return std::nullopt;
    try {
      lab_.options.launch.empty() ? stop(*trouble) : lab_.restart_server();
    } catch (const io::Error& error) {
      stop(fmt::format("the server could not be started again: {}", error.what()));
    }
    return trouble;
  }

  // Nothing if the run stops before it is clear whose fault the case's trouble was.
  std::optional<CaseResult> attempt(std::size_t index, unsigned worker) {
    const Case& which = cases_[index];
    std::shared_lock beside_others = share_turn();
    if (stopping_) return std::nullopt;
    CaseResult result = once_awake(which, worker);
    if (result.worth_retrying) result = once_awake(which, worker);
    if (result.worth_retrying) {
      // The other cases may be what keeps the peer busy.
      beside_others.unlock();
      {
        const std::unique_lock alone = take_turn();
        result = once_awake(which, worker);
        if (result.worth_retrying && lab_.endpoint && !stopping_ && is_busy_while_idle(lab_))
          stop("the server answers 503 to token requests even while it is idle, as if it had leaked its buffers");
      }
      beside_others = share_turn();
    }
    const bool suspicious = shows_dead_server(result) || result.verdict == Verdict::error || which.vector->disruptive;
    if (!lab_.endpoint || !suspicious || which.skip) {
      if (result.hung) count_loss(result, true);
      return result;
    }
    beside_others.unlock();

    const std::unique_lock alone = take_turn();
    if (stopping_) return std::nullopt;
    auto trouble = revive_server();
    if (!which.exclusive && !stopping_ && planned_ > 1 && shows_dead_server(result)) {
      // Another case may have brought the server down.
      if (!first_casualty_) first_casualty_ = {index, as_reported(index, result)};
      result = once_awake(which, worker);
      trouble = revive_server();
    }
    if (trouble) add_server_trouble(result, *trouble);
    if (result.hung || trouble) count_loss(result, result.hung);
    return result;
  }

  // Whoever waits for the exclusive turn holds the gate, so that new cases do not keep it waiting for ever.
  std::shared_lock<std::shared_mutex> share_turn() {
    const std::lock_guard gate(turn_gate_);
    return std::shared_lock(turn_);
  }

  std::unique_lock<std::shared_mutex> take_turn() {
    const std::lock_guard gate(turn_gate_);
    return std::unique_lock(turn_);
  }

  // Counts a hang or a crash, unless the user expects this case to fail.
  void count_loss(const CaseResult& result, bool hung) {
    if (is_expected_to_fail(result, lab_.options.known_failures)) return;
    std::unique_lock lock(mutex_);
    std::set<std::string>& ids = hung ? hanging_ : crashing_;
    ids.insert(result.vector->id);
    if (ids.size() < (hung ? most_hanging_vectors : most_crashing_vectors)) return;
    lock.unlock();
    stop(fmt::format("the program under test {} in {} vectors. To run the rest, leave those out with --exclude",
                     hung ? "hung" : "crashed", hung ? most_hanging_vectors : most_crashing_vectors));
  }

  void stop(const std::string& why) {
    const std::lock_guard lock(mutex_);
    if (!stopping_.exchange(true)) stopped_ = why;
  }

  CaseResult as_reported(std::size_t index, CaseResult result) const {
    if (cases_[index].written != nullptr) result.vector = cases_[index].written;
    return result;
  }

  void finish(std::size_t index, CaseResult result) {
    const Options& options = lab_.options;
    if (options.fail_fast && result.verdict == Verdict::fail && !is_expected_to_fail(result, options.known_failures))
      stop("a case failed, and --fail-fast was given");
    const std::lock_guard lock(mutex_);
    results_[index] = as_reported(index, std::move(result));
    if (!progress_(results_[index], planned_)) stopping_ = true;
  }

  std::vector<std::string> notes() {
    std::vector<std::string> found = profile_.notes;
    const std::string how =
        "It must load libibverbs.so.1 and libmlx5.so.1 by name, through LD_LIBRARY_PATH: a static link, "
        "an absolute path, or a wrapper that clears the environment escapes the emulated NIC.";
    if (lab_.server_ignores_tokens) {
      found.emplace_back(
          "This server ignores tokens: it answers a token request as plain S3, with no RDMA reply header.");
    }
    if (!lab_.nic) return found;
    if (!lab_.options.launch.empty() && !lab_.server_ignores_tokens && !lab_.server_attached())
      found.push_back("The server never used the emulated NIC. " + how);
    if (!lab_.options.endpoint.empty() && !lab_.server_ignores_tokens &&
        lab_.nic->fabric().counters().operations == 0) {
      found.emplace_back(
          "No RDMA operation reached the emulated NIC. A server with RDMA has to share it with the suite: use "
          "--launch, or start both under one \"objwire exec\". On real devices use --fabric verbs.");
    }
    if (!adapter_labels_.empty() &&
        std::ranges::none_of(adapter_labels_, [&](auto label) { return lab_.nic->has_attached(label); })) {
      found.push_back("The client never used the emulated NIC. " + how);
    }
    if (const auto calls = lab_.nic->unsupported_calls(); !calls.empty()) {
      found.push_back(fmt::format("The emulated NIC lacks calls that were made, which may explain a failure: {}.",
                                  fmt::join(calls, ", ")));
    }
    return found;
  }

  Lab lab_;
  const Progress& progress_;
  saved::Writer* traces_;
  std::vector<std::unique_ptr<Adapter>> adapters_;  // One for each worker.
  Profile profile_;
  std::vector<Case> cases_;  // The cases of the current round.
  std::size_t planned_ = 0;  // The number of cases in all rounds so far.
  std::set<std::string> undeclared_;

  std::optional<CaseResult> survey_result_;
  io::StallDetector stalls_{shortest_stall};

  std::mutex turn_gate_;
  std::shared_mutex turn_;  // Held alone to restart the server. It guards the next one.
  std::optional<std::pair<std::size_t, CaseResult>> first_casualty_;

  std::mutex mutex_;
  std::vector<CaseResult> results_;
  std::vector<std::uint32_t> adapter_labels_;
  std::set<std::string> hanging_;  // These two hold the ids of vectors.
  std::set<std::string> crashing_;
  std::atomic<bool> stopping_ = false;
  std::optional<std::string> stopped_;  // Why, unless the caller asked for it.
};

}  // namespace

void side_by_side(std::size_t count, unsigned threads, const std::function<void(std::size_t, unsigned)>& work) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr first;
  {
    std::vector<std::jthread> workers;
    for (unsigned worker = 0; worker < threads; ++worker) {
      workers.emplace_back([&, worker] {
        try {
          for (std::size_t index = next++; index < count; index = next++) work(index, worker);
        } catch (...) {
          next = count;
          const std::lock_guard lock(mutex);
          if (!first) first = std::current_exception();
        }
      });
    }
  }
  if (first) std::rethrow_exception(first);
}

std::string why_interrupted() {
  return io::caught_signal() != 0 ? "it was interrupted" : "the time of --max-time ran out";
}

RunResult run_suite(const Options& options, const std::vector<vector::Vector>& vectors, const Progress& progress,
                    saved::Writer* traces) {
  for (const std::string& glob : options.excludes) {
    if (std::ranges::none_of(vectors, [&](auto& v) { return selects({glob}, v); }))
      throw io::Error(fmt::format("--exclude \"{}\" matches no case: \"objwire list\" shows the ids", glob));
  }
  if (std::ranges::none_of(vectors, [&](auto& v) { return is_selected(options, v); })) {
    throw io::Error(
        fmt::format("no {} vector matches the filter: \"objwire list\" shows the ids, and slow ones need --slow",
                    name(options.role)));
  }
  return Suite(options, progress, traces).run_all(vectors, [&](Suite& suite) { return suite.run_cases(vectors); });
}

RunResult run_session(const Options& options, const std::vector<vector::Vector>& samples,
                      const std::function<std::vector<CaseResult>(Session&)>& choose) {
  const Progress go_on = [](const CaseResult&, std::size_t) { return true; };
  return Suite(options, go_on, nullptr).run_all(samples, choose);
}

}  // namespace objwire::run
