// The suite's test of itself: each broken peer must be caught, and each legal one must not.
#pragma once

#include <functional>

#include "mutants/mutants.hpp"
#include "run/result.hpp"

namespace objwire::run {

struct Trial {
  const mutants::Mutant* mutant = nullptr;
  bool as_expected = false;  // Killed by its vector and rule or, if it is legal, not failed by any case.
  std::string detail;        // Otherwise, what happened.
};

struct Coverage {
  std::vector<std::string> covered;       // MUSTs with a vector that cites them and a killed mutant.
  std::vector<std::string> unobservable;  // MUSTs that the specification lists so.
  std::vector<std::string> uncovered;

  std::size_t musts() const { return covered.size() + unobservable.size() + uncovered.size(); }
};

/// Runs the legal or the broken mutants whose names match `base.filters`. Unless `traces_folder` is empty, each saves
/// its traces in a folder of its name there. The broken ones whose vector needs InfiniBand run there, and the rest on
/// RoCE.
std::vector<Trial> try_mutants(const Options& base, bool legal, const std::string& traces_folder,
                               const std::vector<vector::Vector>& vectors,
                               const std::function<void(const Trial&, std::size_t total)>& progress);

Coverage coverage(const std::vector<Trial>& trials);

}  // namespace objwire::run
