#include "judge/rules.hpp"

#include <nlohmann/json.hpp>

#include "wire/resources.hpp"

namespace objwire::judge {

int Rule::rank() const {
  return (must ? 0 : 3) + (rule_class == "data-loss" ? 0 : rule_class == "interoperability" ? 1 : 2);
}

const std::vector<Rule>& rules() {
  static const std::vector<Rule> all = [] {
    std::vector<Rule> parsed;
    for (const auto& entry : nlohmann::json::parse(wire::resource("spec/rules.json"))) {
      const auto field = [&](const char* name) { return entry.value(name, ""); };
      parsed.push_back({field("id"), field("role"), field("keyword") == "MUST", field("class"), field("feature"),
                        field("page"), field("text"), field("reason"), field("unobservable"), field("hint")});
    }
    return parsed;
  }();
  return all;
}

const Rule* find_rule(std::string_view id) {
  for (const Rule& rule : rules()) {
    if (rule.id == id) return &rule;
  }
  return nullptr;
}

}  // namespace objwire::judge
