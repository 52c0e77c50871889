// Compares a run with the failures that its user expects.
#pragma once

#include "run/matrix.hpp"
#include "vector/known_failures.hpp"

namespace objwire::run {

/// Whether `listed`, which holds rule ids and globs, names the case or every MUST that it broke.
bool is_expected_to_fail(const CaseResult& result, const std::vector<std::string>& listed);

/// Gives its reason to each listed case, and to each case that broke only listed rules. Returns what is wrong with the
/// list: a listed case that no longer fails, a listed rule that was tested and not broken, or a glob that matches
/// nothing. An entry is not wrong for naming only what the options left out of `vectors`.
std::vector<std::string> apply_known_failures(const std::vector<vector::KnownFailure>& known, Matrix& matrix,
                                              const std::vector<vector::Vector>& vectors);

}  // namespace objwire::run
