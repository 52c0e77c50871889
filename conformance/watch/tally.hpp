// What the traffic has shown so far. Its size does not grow with the traffic.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "run/result.hpp"
#include "watch/observed_exchange.hpp"

namespace objwire::watch {

/// Thread-safe.
class Tally {
 public:
  /// Told once of each broken rule and each remark, as it is found.
  using Listener = std::function<void(const std::string&)>;

  explicit Tally(Listener listener) : listener_(std::move(listener)) {}

  void count_request() { ++requests_; }
  void note_feature(const std::string& feature);
  /// Keeps the first remark on each topic.
  void remark(const std::string& topic, const std::string& text);

  /// Judges an observed exchange, which is `trace.served[subject]`. It counts once for each rule, however often it is
  /// judged.
  void judge(ObservedExchange& observed, const trace::Trace& trace, std::size_t subject);
  /// Nothing more will be learnt of it.
  void retire(const ObservedExchange& observed);

  /// One case for each rule that was broken or exercised, and one for whether RDMA moved anything.
  run::RunResult result(const run::Options& options);

 private:
  struct Breach {
    judge::Finding first;
    std::vector<run::Moment> timeline;
    std::uint64_t count = 0;
  };
  std::vector<std::string> notes(const run::Options& options) const;

  Listener listener_;
  std::atomic<std::uint64_t> requests_ = 0;
  std::mutex mutex_;
  std::map<const judge::Rule*, Breach> breaches_;
  std::map<const judge::Rule*, judge::RuleState> states_;  // The rules' states, not counting breaches.
  std::set<std::string> variants_;
  std::set<std::string> features_;
  std::set<vector::Form> forms_;
  std::map<std::string, std::string> operations_;
  std::map<std::string, std::string> remarks_;
  std::uint64_t with_token_ = 0;
  std::uint64_t by_rdma_ = 0;
  std::uint64_t unanswered_ = 0;
  std::uint64_t off_fabric_ = 0;
  std::uint64_t obscured_ = 0;
};

}  // namespace objwire::watch
