#include "run/known_failures.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "run/plan.hpp"
#include "vector/text_file.hpp"

namespace objwire::run {
namespace {

// What a glob may call a case. In a matrix each name may have "CLIENT:SERVER:" before it.
std::vector<std::string> names_of(const Pairing& pairing, const CaseResult& result) {
  std::vector<std::string> names{result.id, result.vector->id};
  if (pairing.client.empty()) return names;
  for (const std::string* id : {&result.id, &result.vector->id})
    names.push_back(fmt::format("{}:{}:{}", pairing.client, pairing.server, *id));
  return names;
}

bool matches(const std::string& glob, const std::string& name) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; }

bool was_left_out(const std::string& glob, const Matrix& matrix, const std::vector<vector::Vector>& vectors) {
  const std::size_t colon = glob.rfind(':');
  return std::ranges::any_of(matrix.pairings, [&](const Pairing& pairing) {
    if (colon != std::string::npos && !matches(glob.substr(0, colon), pairing.client + ":" + pairing.server))
      return false;
    const Options& options = pairing.result.options;
    const bool narrowed = options.is_narrowed() || pairing.result.stopped;
    return std::ranges::any_of(vectors, [&](const vector::Vector& vector) {
      return vector.role == options.role && (narrowed || (vector.slow && !options.slow)) &&
             selects({glob.substr(colon + 1)}, vector);
    });
  });
}

}  // namespace

std::vector<std::string> apply_known_failures(const std::vector<vector::KnownFailure>& known, Matrix& matrix,
                                              const std::vector<vector::Vector>& vectors) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> problems;
  for (const vector::KnownFailure& entry : known) {
    std::vector<std::string> all;
    std::vector<std::string> surprises;
    bool matched = false;
    for (Pairing& pairing : matrix.pairings) {
      for (CaseResult& result : pairing.result.cases) {
        const std::vector<std::string> names = names_of(pairing, result);
        all.insert(all.end(), names.begin(), names.end());
        if (std::ranges::none_of(names, [&](const std::string& one) { return matches(entry.glob, one); })) continue;
        matched = true;
        if (!result.known_failure) result.known_failure = entry.reason;
        if (result.is_surprise()) surprises.push_back(names[names.size() - 2]);
      }
    }
    if (const std::size_t count = surprises.size(); count > 0) {
      surprises.resize(std::min(count, most_named));
      problems.push_back(
          fmt::format("{}: {}{} did not fail: remove or narrow \"{}\"", entry.place, fmt::join(surprises, ", "),
                      count > most_named ? fmt::format(" and {} more", count - most_named) : "", entry.glob));
    } else if (!matched && !was_left_out(entry.glob, matrix, vectors)) {
      for (const vector::Vector& vector : vectors) {
        if (vector.role == matrix.pairings.front().result.options.role) all.push_back(vector.id);
      }
      problems.push_back(
          fmt::format("{}: \"{}\" matches no case{}", entry.place, entry.glob, vector::suggestion(entry.glob, all)));
    }
  }
  return problems;
}

}  // namespace objwire::run
