// A run's findings, grouped by the rule that was broken.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/result.hpp"

namespace objwire::report {

/// The label of a finding whose `also_without_token` is set.
inline constexpr std::string_view plain_http_label = "The server has this fault over plain HTTP too, with no token";

/// One case's finding of one rule.
struct Occurrence {
  const run::CaseResult* result = nullptr;
  const judge::Finding* finding = nullptr;
  std::optional<std::string> known;  // The reason, if the user has listed the rule or the case.

  /// Whether the case's verdict rests on this finding, and not on a more serious one.
  bool is_first() const { return finding == &result->findings.front(); }
  const std::string& seen() const { return is_first() ? result->message : finding->seen; }
};

struct Breach {
  const judge::Rule* rule = nullptr;
  std::vector<Occurrence> occurrences;  // The smallest comes first, but a known failure after any other.

  const Occurrence& example() const { return occurrences.front(); }
  /// Whether it makes the peer not conformant.
  bool fails() const;
  bool is_known() const { return example().known.has_value(); }
  /// The ids of its cases, the example's first.
  std::vector<std::string> case_ids() const;
  /// A sentence that says in how many cases the server has the fault without a token too; empty if in none.
  std::string plain_http_note() const;
};

/// Each broken rule once, the most serious first: MUSTs before SHOULDs, and then by class.
std::vector<Breach> breaches(const run::RunResult& run);

/// The finding that a case's verdict rests on; null for a case that blames no rule.
const judge::Finding* first_finding(const run::CaseResult& result);

}  // namespace objwire::report
