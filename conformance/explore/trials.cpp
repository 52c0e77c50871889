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
std::optional<Draft> first_breaking(run::Session& session, std::vector<Draft> drafts, const Breach& breach,
                                    io::Deadline end) {
  while (!drafts.empty() && io::Clock::now() < end && !session.is_stopping()) {
    const auto last = drafts.begin() + static_cast<std::ptrdiff_t>(std::min(cuts_at_once, drafts.size()));
    const std::vector<Draft> some(drafts.begin(), last);
    const Trials trials(session, some, "explore.cut", {breach.rule->id});
    for (std::size_t index = 0; index < some.size(); ++index) {
      if (shows(trials.result(index), breach)) return some[index];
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

bool shows(const run::CaseResult& result, const Breach& breach) {
  const auto is_it = [&](const judge::Finding& finding) { return Breach{finding.rule, finding.fails()} == breach; };
  return result.blames() && std::ranges::any_of(result.findings, is_it);
}

Draft shrink(run::Session& session, Draft draft, const Breach& breach) {
  for (const io::Deadline end = io::after(longest_shrinking);;) {
    std::vector<Draft> cuts = draft.smaller();
    std::erase_if(cuts, [&](const Draft& cut) { return !is_valid(cut, *breach.rule); });
    const std::optional<Draft> smaller = first_breaking(session, std::move(cuts), breach, end);
    if (!smaller) return draft;
    draft = *smaller;
  }
}

}  // namespace objwire::explore
