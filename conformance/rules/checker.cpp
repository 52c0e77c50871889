#include "rules/checker.hpp"

namespace objwire::judge {

Ruling Ruling::shown_at(trace::Stamp event) && {
  if (event != trace::never) events.push_back(event);
  return std::move(*this);
}

Ruling Ruling::shown_by(const Access* access) && {
  return std::move(*this).shown_at(access != nullptr ? access->posted : trace::never);
}

Ruling Ruling::as_symptom(bool condition) && {
  is_symptom = condition;
  return std::move(*this);
}

Ruling Ruling::unless_server_at_fault(bool condition) && {
  needs_sound_server = condition;
  return std::move(*this);
}

Ruling Ruling::also_plain(bool condition) && {
  also_without_token = condition;
  return std::move(*this);
}

void Rulings::add(const View& request, Ruling ruling) {
  if (ruling.state != RuleState::no_occasion) entries.push_back({&request, nullptr, std::move(ruling)});
}

void Rulings::add(const CallView& call, Ruling ruling) {
  if (ruling.state != RuleState::no_occasion) entries.push_back({nullptr, &call, std::move(ruling)});
}

Checker::Checker(CheckerTerms terms, Ruling (*check)(const Model&, const View&), Place place)
    : terms_(std::move(terms)), place_(place) {
  check_ = [check](const Model& model, bool binds_server, Rulings& out) {
    for (const View& request : binds_server ? model.facts.served : model.facts.asked)
      out.add(request, check(model, request));
  };
}

Checker::Checker(CheckerTerms terms, Ruling (*check)(const Model&, const Control&), Place place)
    : terms_(std::move(terms)), place_(place) {
  check_ = [check](const Model& model, bool binds_server, Rulings& out) {
    for (const Control& control : (binds_server ? model.served : model.asked).controls)
      out.add(control.view, check(model, control));
  };
}

Checker::Checker(CheckerTerms terms, Ruling (*check)(const Model&, const CallView&), Place place)
    : terms_(std::move(terms)), place_(place) {
  check_ = [check](const Model& model, bool, Rulings& out) {
    for (const CallView& call : model.facts.calls) out.add(call, check(model, call));
  };
}

Checker::Checker(CheckerTerms terms, void (*check)(const Model&, Rulings&), Place place)
    : terms_(std::move(terms)),
      check_([check](const Model& model, bool, Rulings& out) { check(model, out); }),
      place_(place) {}

Rulings Checker::run(const Model& model, bool binds_server) const {
  Rulings rulings;
  check_(model, binds_server, rulings);
  return rulings;
}

std::string Checker::file() const {
  const std::string_view path = place_.file_name();
  return fmt::format("conformance/rules/{}", path.substr(path.rfind('/') + 1));
}

}  // namespace objwire::judge
