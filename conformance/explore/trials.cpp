#include "explore/trials.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "steps/vector_file.hpp"

namespace objwire::explore {
namespace {

constexpr io::Milliseconds longest_shrinking{30'000};
constexpr std::size_t cuts_at_once = 6;

bool is_valid(const Draft& draft, const judge::Rule& rule) {
  try {
    vector::parse("", draft.text("explore.cut", {rule.id}, "Generated."));
    return true;
  } catch (const vector::BrokenVector&) {
    return false;
  }
}

// The first of the drafts that still breaks the rule.
std::optional<Draft> first_breaking(run::Session& session, std::vector<Draft> drafts, const judge::Rule& rule,
                                    io::Deadline end) {
  while (!drafts.empty() && io::Clock::now() < end && !session.is_stopping()) {
    const auto last = drafts.begin() + static_cast<std::ptrdiff_t>(std::min(cuts_at_once, drafts.size()));
    const std::vector<Draft> some(drafts.begin(), last);
    const Trials trials(session, some, "explore.cut", {rule.id});
    for (std::size_t index = 0; index < some.size(); ++index) {
      if (breaks(trials.result(index), rule)) return some[index];
    }
    drafts.erase(drafts.begin(), last);
  }
  return std::nullopt;
}

}  // namespace

Trials::Trials(run::Session& session, const std::vector<Draft>& drafts, const std::string& id,
               const std::vector<std::string>& rules) {
  for (const Draft& draft : drafts) {
    const std::string own_id = drafts.size() == 1 ? id : fmt::format("{}-{}", id, vectors_.size() + 1);
    vectors_.push_back(vector::parse(own_id, draft.text(own_id, rules, "Generated.")).front());
  }
  results_ = session.run(vectors_);
}

bool breaks(const run::CaseResult& result, const judge::Rule& rule) {
  return result.blames() && std::ranges::count(result.findings, &rule, &judge::Finding::rule) > 0;
}

Draft shrink(run::Session& session, Draft draft, const judge::Rule& rule) {
  for (const io::Deadline end = io::after(longest_shrinking);;) {
    std::vector<Draft> cuts = draft.smaller();
    std::erase_if(cuts, [&](const Draft& cut) { return !is_valid(cut, rule); });
    const std::optional<Draft> smaller = first_breaking(session, std::move(cuts), rule, end);
    if (!smaller) return draft;
    draft = *smaller;
  }
}

}  // namespace objwire::explore
