#include "vector/draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <optional>

namespace objwire::vector {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint64_t small_sizes[] = {1, 4096};

void expect_anything(const Json& steps, Json& expect) {
  for (const Json& step : steps) {
    if (step.contains("together")) expect_anything(step["together"], expect);
    for (const char* verb : {"get", "put", "request"}) {
      if (step.contains(verb)) expect[step.value("as", verb)] = {{"one_of", {"any"}}};
    }
  }
}

// The value of the step's verb.
Json& fields_of(Json& step) {
  for (const char* verb : {"get", "put", "store"}) {
    if (step.contains(verb)) return step[verb];
  }
  return step.at("request");
}

Json without(Json whole, const Json::json_pointer& place) {
  whole.patch_inplace(Json::array({{{"op", "remove"}, {"path", place.to_string()}}}));
  return whole;
}

// Whether the step acts on the one that has this label, such as by releasing or probing it.
bool acts_on(const Json& step, const Json& label) {
  return !label.is_null() && (step.front() == label || step.value(Json::json_pointer("/probe/of"), Json()) == label);
}

// A step goes together with those that act on it. Nothing for the release of a step that has a fault, since the case
// would then wait for what it holds itself.
std::optional<Json> without_step(Json whole, std::size_t index) {
  Json& steps = whole["steps"];
  const Json step = steps[index];
  const auto is_released_by_it = [&](const Json& other) {
    return acts_on(step, other.value("as", Json())) && (other.contains("nic") || other.contains("faults"));
  };
  if (step.contains("release") && std::any_of(steps.begin(), steps.end(), is_released_by_it)) return std::nullopt;
  std::erase_if(steps.get_ref<Json::array_t&>(),
                [&](const Json& other) { return other == step || acts_on(other, step.value("as", Json())); });
  return whole;
}

}  // namespace

Draft::Draft(Json value) : value_(std::make_shared<Json>(std::move(value))) {}

Draft::Draft(Role role, Form form) : Draft({{"role", name(role)}, {"forms", {name(form)}}, {"steps", Json::array()}}) {}

Draft::Draft(const Vector& crossed) : Draft(Json::parse(crossed.source)) {
  for (const char* field : {"cross", "expect", "mandatory"}) value_->erase(field);
  Json& steps = value_->at("steps");
  const auto is_crossed = [&](const Json& step) {
    return step.contains("as") ? step["as"] == crossed.cross : step.contains(crossed.cross);
  };
  const auto later = std::find_if(steps.begin(), steps.end(), is_crossed) + 1;
  later_steps_ = std::make_shared<Json>(later, steps.end());
  steps.erase(later, steps.end());
}

Json& Draft::edit() {
  if (value_.use_count() > 1) value_ = std::make_shared<Json>(*value_);
  return *value_;
}

void Draft::set(std::string_view fields) { edit().merge_patch(Json::parse(fields)); }

void Draft::need(std::string_view capability) {
  Json& needs = edit()["needs"];
  if (std::find(needs.begin(), needs.end(), capability) == needs.end()) needs.push_back(capability);
}

std::string Draft::add(std::string_view verb, std::string_view fields) {
  Json& steps = edit()["steps"];
  std::string label = fmt::format("{}{}", verb, steps.size() + 1);
  steps.push_back({{verb, Json::parse(fields)}, {"as", label}});
  return label;
}

void Draft::vary(std::string_view fields) { fields_of(edit()["steps"].back()).merge_patch(Json::parse(fields)); }

void Draft::vary_step(std::string_view fields) { edit()["steps"].back().merge_patch(Json::parse(fields)); }

void Draft::add_fault(std::string_view fault, std::string_view aim) {
  Json entry = Json::parse(aim);
  entry.merge_patch(Json::parse(fault));
  edit()["steps"].back()["faults"].push_back(entry);
}

void Draft::act_on(std::string_view verb, const std::string& label) { edit()["steps"].push_back({{verb, label}}); }

bool Draft::store_again() {
  Json& steps = edit()["steps"];
  const auto store =
      std::find_if(steps.rbegin(), steps.rend(), [](const Json& step) { return step.contains("store"); });
  if (store == steps.rend()) return false;
  add("store", store->at("store").dump());
  return true;
}

std::string Draft::last_key() const {
  Json step = value_->at("steps").back();
  return fields_of(step).value("key", Json("k")).dump();
}

void Draft::join_last(std::size_t count) {
  Json& steps = edit()["steps"];
  const auto first = steps.end() - static_cast<std::ptrdiff_t>(count);
  const Json children(first, steps.end());
  steps.erase(first, steps.end());
  steps.push_back({{"together", children}});
}

std::vector<Draft> Draft::smaller() const {
  const Json& whole = *value_;
  std::vector<Draft> drafts;
  for (std::deque<Json::json_pointer> places(1); !places.empty(); places.pop_front()) {
    for (const auto& [name, value] : whole[places.front()].items()) {
      if (name == "role" || name == "forms" || name == "as" || name == "needs" || name == "plain") continue;
      const Json::json_pointer place = places.front() / name;
      const bool is_step = places.front() == Json::json_pointer("/steps");
      if (const auto cut = is_step ? without_step(whole, std::stoul(name)) : without(whole, place))
        drafts.push_back(Draft(*cut));
      if (value.is_structured()) places.push_back(place);
      for (const std::uint64_t size : small_sizes) {
        if (name != "size" || !value.is_number() || value <= size) continue;
        drafts.push_back(*this);
        drafts.back().edit()[place] = size;
      }
    }
  }
  return drafts;
}

std::string Draft::text(const std::string& id, const std::vector<std::string>& rules, const std::string& note) const {
  Json head{{"id", id}, {"rules", rules}, {"note", note}};
  head.update(*value_);
  Json steps = head.value("steps", Json::array());
  if (later_steps_) steps.insert(steps.end(), later_steps_->begin(), later_steps_->end());
  head.erase("steps");
  Json expect = Json::object();
  expect_anything(steps, expect);

  // One field or step on each line is easier to read than one value on each.
  std::string text = "[{";
  for (const auto& [name, value] : head.items()) text += fmt::format("\"{}\": {},\n  ", name, value.dump());
  text += "\"steps\": [";
  for (const Json& step : steps) text += fmt::format("{}\n    {}", &step == &steps.front() ? "" : ",", step.dump());
  return text + fmt::format("],\n  \"expect\": {}}}]\n", expect.dump());
}

}  // namespace objwire::vector
