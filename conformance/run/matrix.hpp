// Every client against every server.
#pragma once

#include "run/suite.hpp"
#include "vector/implementations.hpp"

namespace objwire::run {

inline constexpr vector::Form all_forms[] = {vector::Form::text, vector::Form::ow1, vector::Form::rc};

vector::Form form_of(const CaseResult& result);

/// A command that is not `matrix` has one, with no names.
struct Pairing {
  std::string client;
  std::string server;
  RunResult result;

  /// "48 pass", "2 FAIL" or, if the two do not share the form, "-".
  std::string cell(vector::Form form) const;
};

struct Matrix {
  std::vector<Pairing> pairings;

  /// The worst of the pairs'.
  RunResult::Overall overall() const;
  /// Whether some pair's run stopped early.
  bool is_partial() const;
  double seconds() const;
};

/// A pair that cannot start gets one `error` case, and the others still run.
Matrix run_matrix(const Options& base, const vector::Implementations& implementations,
                  const std::vector<vector::Vector>& vectors, const Progress& progress, saved::Writer* traces);

}  // namespace objwire::run
