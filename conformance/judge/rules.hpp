// The specification's rules, from its generated index.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace objwire::judge {

struct Rule {
  std::string id;
  std::string role;  // "server" or "client".
  bool must = true;
  std::string rule_class;
  std::string feature;
  std::string page;
  std::string text;
  std::string reason;
  std::string unobservable;  // Why no outsider can observe it, or empty.
  std::string hint;          // What to change in a program that breaks it.

  /// A lower rank is more serious: a MUST before a SHOULD, then by class.
  int rank() const;
  bool risks_data() const { return rule_class == "data-loss"; }
};

const std::vector<Rule>& rules();
/// Null for an unknown id.
const Rule* find_rule(std::string_view id);

}  // namespace objwire::judge
