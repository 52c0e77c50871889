#include "run/matrix.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace objwire::run {

vector::Form form_of(const CaseResult& result) {
  const auto named = [&](vector::Form form) { return result.id.ends_with(fmt::format("/{}", name(form))); };
  const auto* found = std::ranges::find_if(all_forms, named);
  return found == std::end(all_forms) ? vector::Form::text : *found;
}

std::string Pairing::cell(vector::Form form) const {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count_if(result.cases,
                                 [&](auto& one) { return one.verdict == verdict && form_of(one) == form; });
  };
  if (count(Verdict::fail) > 0) return fmt::format("{} FAIL", count(Verdict::fail));
  if (count(Verdict::error) > 0) return fmt::format("{} ERROR", count(Verdict::error));
  const auto passed = count(Verdict::pass) + count(Verdict::warn);
  return passed > 0 ? fmt::format("{} pass", passed) : "-";
}

RunResult::Overall Matrix::overall() const {
  using enum RunResult::Overall;
  for (const auto worst : {not_conformant, error, incomplete}) {
    if (std::ranges::any_of(pairings, [&](auto& pairing) { return pairing.result.overall() == worst; })) return worst;
  }
  return conformant;
}

bool Matrix::is_partial() const {
  return std::ranges::any_of(pairings, [](const Pairing& pairing) { return pairing.result.stopped.has_value(); });
}

double Matrix::seconds() const {
  double total = 0;
  for (const Pairing& pairing : pairings) total += pairing.result.seconds;
  return total;
}

Matrix run_matrix(const Options& base, const vector::Implementations& implementations,
                  const std::vector<vector::Vector>& vectors, const Progress& progress, saved::Writer* traces) {
  static const vector::Vector preflight{.id = "preflight"};
  Matrix matrix;
  for (const vector::Implementation& client : implementations.clients) {
    for (const vector::Implementation& server : implementations.servers) {
      Options options = base;
      options.role = vector::Role::pair;
      options.adapter = client.command;
      options.commands = client.commands;
      options.launch = server.command;
      options.endpoint = server.endpoint;
      options.bucket = server.bucket;
      options.access = server.access;
      Pairing& pairing = matrix.pairings.emplace_back(client.name, server.name, RunResult{options});
      try {
        if (io::interrupted()) throw io::Interrupted();
        pairing.result = run_suite(options, vectors, progress, traces);
      } catch (const io::Interrupted&) {
        if (matrix.pairings.size() == 1) throw;
        pairing.result.stopped = why_interrupted();
      } catch (const io::Error& error) {
        pairing.result.cases.push_back({preflight.id, &preflight, true, Verdict::error, error.what()});
      }
    }
  }
  return matrix;
}

}  // namespace objwire::run
