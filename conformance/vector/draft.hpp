// A generated vector, as the JSON that a user could have written.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "vector/vector.hpp"

namespace objwire::vector {

class Draft {
 public:
  Draft(Role role, Form form);
  /// A copy of a vector that has `cross`. The step that it names counts as the last, and new steps go right after it.
  explicit Draft(const Vector& crossed);

  /// Merges a JSON object into the vector's own fields.
  void set(std::string_view fields);
  void need(std::string_view capability);
  /// Adds a step with a new label, and returns that label. `fields` is a JSON object for the verb's value.
  std::string add(std::string_view verb, std::string_view fields = "{}");
  /// These three change the step that was added last: the verb's value, the fields beside it, and its list of faults.
  void vary(std::string_view fields);
  void vary_step(std::string_view fields);
  void add_fault(std::string_view fault, std::string_view aim = "{}");
  /// Adds a step, such as `wait`, whose value is a label.
  void act_on(std::string_view verb, const std::string& label);
  /// Adds the nearest earlier `store` once more. Returns false if there is none.
  bool store_again();
  /// The key of the step that was added last, as JSON.
  std::string last_key() const;
  /// Puts the last steps into one `together`.
  void join_last(std::size_t count);

  /// Every draft that has one step or field less, or one smaller size. The larger cuts come first. Not all are valid.
  std::vector<Draft> smaller() const;

  /// A file with this one vector. It expects nothing of any step, so that only the rules judge it.
  std::string text(const std::string& id, const std::vector<std::string>& rules, const std::string& note) const;

 private:
  using Json = nlohmann::ordered_json;
  explicit Draft(Json value);
  Json& edit();

  std::shared_ptr<Json> value_;              // Copies share it until one of them is changed.
  std::shared_ptr<const Json> later_steps_;  // Null, or those that follow the crossed step.
};

}  // namespace objwire::vector
