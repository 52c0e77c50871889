#include "steps/step.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

const Verb& verb_of(const vector::Reader& reader) {
  const std::vector<std::string> fields = reader.fields();
  for (const std::string& field : fields) {
    const auto verb = std::ranges::find(verbs(), std::string_view(field), &Verb::name);
    if (verb != verbs().end()) return *verb;
  }
  std::vector<std::string> names;
  for (const Verb& verb : verbs()) names.emplace_back(verb.name);
  const auto is_slip = [&](const std::string& field) { return vector::near_miss(field, names).has_value(); };
  const auto slip = std::ranges::find_if(fields, is_slip);
  const std::string word = slip != fields.end() ? *slip : "";
  reader.fail("this step has no verb" + vector::suggestion(word, names), word);
}

}  // namespace

const std::vector<Verb>& verbs() {
  static const std::vector<Verb> all{
#define OBJWIRE_VERB(name) name##_verb(),
#include "steps/verbs/list.inc"
#undef OBJWIRE_VERB
  };
  return all;
}

vector::Steps read_steps(vector::Reader& reader, const std::string& field, vector::Scope& scope) {
  vector::Steps steps;
  for (vector::Reader& item : reader.objects(field)) {
    const Verb& verb = verb_of(item);
    if (!includes(verb.roles, scope.role))
      item.fail(fmt::format("a {} vector cannot use \"{}\"", name(scope.role), verb.name));
    const std::shared_ptr<Step> step = verb.make();
    Fields fields;
    step->declare_step(fields, verb.name);
    step->label = verb.name;
    fields.read(item, scope);
    scope.labels.push_back(step->label);
    steps.push_back(step);
  }
  return steps;
}

void add_needs_of(const vector::Steps& steps, Needs& needs, DryRun& so_far) {
  for (const auto& step : steps) {
    needs.most_copies = std::max(needs.most_copies, step->times);
    if (step->depends_on_form()) needs.depends_on_form = true;
    step->add_needs(needs, so_far);
  }
}

void Step::declare_common(Fields& fields) {
  fields.shared("Step fields", [&] {
    fields.add("as", label, "The step's label. By default that is its verb.");
    fields.add("times", times, "How many copies of it run. This is for a `store`, or a step inside `together`.")
        .at_least(1)
        .at_most(512);
  });
  fields.then([this](vector::Reader& reader, vector::Scope& scope) {
    if (reader.has("times") && !scope.inside_together && !runs_own_copies())
      reader.fail("\"times\" is only for a \"store\", or a step inside \"together\"; see \"repeat\"", "times");
  });
}

void Step::declare_step(Fields& fields, std::string_view verb) {
  declare_common(fields);
  fields.nested(verb, vector::Field::Shape::one, "The verb's own fields.", [this](Fields& body) { declare(body); })
      .required();
}

void Step::run(CaseRunner& runner) const { runner.run_for_role(*this); }

void TargetStep::declare_step(Fields& fields, std::string_view verb) {
  declare_common(fields);
  fields.label(verb, target, "Its value is the label of the steps that it acts on.").required();
}

void RequestStep::declare_step(Fields& fields, std::string_view verb) {
  Step::declare_step(fields, verb);
  fields.shared("Request fields", [&] {
    fields.add("background", background, "The next step starts without waiting for this one.");
    fields.add("repeat", repeat, "How many times it runs, one after another.").at_least(1);
  });
  if (takes_faults()) faults.declare(fields);
}

void RequestStep::add_needs(Needs& needs, DryRun&) const {
  if (faults.nic) needs.lab.push_back({LabNeed::Kind::nic_controls});
  if (faults.any()) needs.injects_faults = true;
  if (faults.break_transfer()) needs.breaks_transfer = true;
}

void RequestStep::run(CaseRunner& runner) const {
  PendingRequest& pending = runner.start(*this, 0);
  if (pending.pauses()) return runner.await_pauses({&pending});
  if (!background) runner.join(pending);
}

void RequestStep::call(ClientCase&, PendingRequest&) const {
  throw std::logic_error("a verb that clients may use has no call to an adapter");
}

std::vector<std::string> RequestStep::transfer_outcomes(const vector::WindowSpec& window) const {
  if (window.flaw == vector::WindowSpec::Flaw::none && !faults.break_transfer()) return {"rdma"};
  return {"failed", "refused", "declined", "busy"};
}

}  // namespace objwire::run
