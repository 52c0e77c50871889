// objwire list and objwire explain.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "judge/judge.hpp"
#include "mutants/mutants.hpp"
#include "report/text.hpp"
#include "run/plan.hpp"
#include "steps/vector_file.hpp"
#include "vector/text_file.hpp"

namespace objwire::cli {
namespace {

void explain_rule(const judge::Rule& rule, const std::vector<vector::Vector>& vectors) {
  fmt::print("{}\n\n{}\n\n", report::wrap(fmt::format("[{}] {}", rule.id, rule.text), 0), report::wrap(rule.reason, 0));
  fmt::print("class    {}\nlevel    {}\npage     spec/{}\n", rule.rule_class, rule.feature, rule.page);
  fmt::print("hint     {}\n", report::wrap(rule.hint, 9));
  if (const auto file = judge::checker_file(rule)) fmt::print("checker  {}\n", *file);
  if (!rule.unobservable.empty()) fmt::print("untested {}\n", report::wrap(rule.unobservable, 9));
  for (const vector::Vector& vector : vectors) {
    if (std::ranges::find(vector.rules, rule.id) != vector.rules.end())
      fmt::print("vector   {} ({})\n", vector.id, name(vector.role));
  }
  for (const mutants::Mutant& mutant : mutants::all()) {
    if (mutant.rule == rule.id) fmt::print("mutant   {}\n", mutant.name);
  }
}

}  // namespace

int list(const Arguments& arguments) {
  for (const vector::Vector& vector : vector::load({})) {
    if (run::selects(arguments.options.filters, vector))
      fmt::print("{:<7}{:<48}{}\n", name(vector.role), vector.id, vector.note);
  }
  return 0;
}

int explain(const Arguments& arguments) {
  const std::string id = trace::lower(arguments.words.front().substr(0, arguments.words.front().find('/')));
  const std::vector<vector::Vector> vectors = vector::load({});
  std::vector<std::string> known;
  bool found = false;
  for (const judge::Rule& rule : judge::rules()) {
    known.push_back(rule.id);
    if (trace::lower(rule.id) != id) continue;
    explain_rule(rule, vectors);
    found = true;
  }
  for (const vector::Vector& vector : vectors) {
    known.push_back(vector.id);
    if (vector.id != id) continue;
    fmt::print("{} ({}{})\n  {}\n", vector.id, name(vector.role), vector.mandatory ? ", mandatory" : "",
               report::wrap(vector.note, 2));
    for (const std::string& rule : vector.rules)
      fmt::print("  {}\n", report::wrap(fmt::format("[{}] {}", rule, judge::find_rule(rule)->text), 4));
    found = true;
  }
  if (!found)
    throw io::Error(fmt::format("no rule or vector has the id \"{}\"{}", arguments.words.front(),
                                vector::suggestion(arguments.words.front(), known)));
  return 0;
}

}  // namespace objwire::cli
