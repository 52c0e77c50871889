#include "explore/draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

namespace objwire::explore {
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

Json without(Json whole, const Json::json_pointer& place) {
  whole.patch_inplace(Json::array({{{"op", "remove"}, {"path", place.to_string()}}}));
  return whole;
}

}  // namespace

Draft::Draft(Json value) : value_(std::make_shared<Json>(std::move(value))) {}

Draft::Draft(vector::Role role, vector::Form form)
    : Draft({{"role", name(role)}, {"forms", {name(form)}}, {"steps", Json::array()}}) {}

Json& Draft::edit() {
  if (value_.use_count() > 1) value_ = std::make_shared<Json>(*value_);
  return *value_;
}

void Draft::set(std::string_view fields) { edit().merge_patch(Json::parse(fields)); }

void Draft::need(std::string_view capability) { edit()["needs"].push_back(capability); }

std::string Draft::add(std::string_view verb, std::string_view fields) {
  Json& steps = edit()["steps"];
  std::string label = fmt::format("{}{}", verb, steps.size() + 1);
  steps.push_back({{verb, Json::parse(fields)}, {"as", label}});
  return label;
}

void Draft::vary(std::string_view fields) { edit()["steps"].back().front().merge_patch(Json::parse(fields)); }

void Draft::vary_step(std::string_view fields) { edit()["steps"].back().merge_patch(Json::parse(fields)); }

void Draft::add_fault(std::string_view fault, std::string_view aim) {
  Json entry = Json::parse(aim);
  entry.merge_patch(Json::parse(fault));
  edit()["steps"].back()["faults"].push_back(entry);
}

void Draft::act_on(std::string_view verb, const std::string& label) { edit()["steps"].push_back({{verb, label}}); }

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
      if (name == "role" || name == "forms" || name == "as" || name == "needs") continue;
      const Json::json_pointer place = places.front() / name;
      drafts.push_back(Draft(without(whole, place)));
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
  const Json steps = head.value("steps", Json::array());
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

}  // namespace objwire::explore
