#include "run/saved/validate.hpp"

#include <fmt/core.h>

#include <set>

#include "wire/text.hpp"

namespace objwire::saved {
namespace {

// The judge compares every exchange with every other.
constexpr std::size_t most_exchanges = 20'000;

class Validator {
 public:
  std::optional<std::string> problem;

  void check(const trace::Trace& trace) {
    require(trace.judge_server || trace.judge_client, "it judges neither side");
    require(trace.served.size() + trace.asked.size() + trace.calls.size() <= most_exchanges,
            fmt::format("it has more than {} exchanges and calls", most_exchanges));
    for (const auto* exchanges : {&trace.served, &trace.asked}) {
      for (const trace::Exchange& exchange : *exchanges) check(exchange, trace);
    }
    for (const trace::Call& call : trace.calls) {
      check_index("a call's audit", call.audit, trace.served.size());
      check_index("a call's opening", call.opening, trace.calls.size());
    }
    for (const trace::Probe& probe : trace.probes)
      check_index("a probe's exchange", probe.exchange, trace.asked.size());
  }

  void check(const RunFile& file) {
    for (const vector::Vector& vector : file.vectors) {
      check_name("a vector's id", vector.id, "");
      for (const std::string& rule : vector.rules) check_rule(rule);
    }
    require(!file.pairings.empty(), "it holds no run");
    for (const RunFile::Pairing& pairing : file.pairings) {
      require(file.pairings.size() == 1 || !pairing.client.empty(), "a pair of a matrix has no client");
      for (const RunFile::Case& one : pairing.cases) check(one, file);
    }
  }

 private:
  void require(bool condition, const std::string& otherwise) {
    if (!condition && !problem) problem = otherwise;
  }

  void check_index(const char* what, std::optional<std::size_t> index, std::size_t count) {
    if (index >= count) require(false, fmt::format("{} is number {} in a list of {}", what, *index, count));
  }

  void check_name(const char* what, const std::string& name, const std::string& extra) {
    const std::string allowed = "abcdefghijklmnopqrstuvwxyz0123456789.-" + extra;
    require(!name.empty() && name.size() <= 1024 && name.find_first_not_of(allowed) == std::string::npos,
            fmt::format("{} cannot be \"{}\"", what, wire::printable(name, 60)));
  }

  void check_rule(const std::string& id) {
    require(judge::find_rule(id) != nullptr,
            fmt::format("this objwire has no rule \"{}\": use the one that wrote the file", wire::printable(id, 60)));
  }

  void check(const trace::Exchange& exchange, const trace::Trace& trace) {
    check_index("an exchange's twin", exchange.twin, trace.served.size());
    check_index("an exchange's audit", exchange.audit, trace.served.size());
    for (const std::size_t look_up : exchange.look_ups) check_index("a look-up", look_up, trace.served.size());
  }

  void check(const RunFile::Case& one, const RunFile& file) {
    check_name("a case's id", one.id, "/");
    check_index("a case's vector", one.vector, file.vectors.size());
    if (problem) return;
    if (!one.file.empty()) {
      check_name("a trace's file", one.file, "_");
      require(files_.insert(one.file).second, "two cases have the same trace");
      require(!file.vectors[one.vector].rules.empty(), one.id + " has a trace, and its vector cites no rule");
      return;
    }
    const bool undecided = one.verdict == run::Verdict::skip || one.verdict == run::Verdict::error;
    require(undecided, one.id + " has a verdict, and no trace to show it");
  }

  std::set<std::string> files_;
};

}  // namespace

std::optional<std::string> problem_in(const TraceFile& file) {
  Validator validator;
  validator.check(file.record.trace);
  return validator.problem;
}

std::optional<std::string> problem_in(const RunFile& file) {
  Validator validator;
  validator.check(file);
  return validator.problem;
}

}  // namespace objwire::saved
