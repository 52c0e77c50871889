#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

struct TogetherStep final : Step {
  vector::Steps children;

  void declare_step(Fields& fields, std::string_view verb) override {
    declare_common(fields);
    const auto read_children = [this](vector::Reader& reader, vector::Scope& scope) {
      if (scope.inside_together) reader.fail("\"together\" does not nest");
      scope.labels.push_back(label);
      scope.inside_together = true;
      children = read_steps(reader, "together", scope);
      scope.inside_together = false;
      if (children.empty()) reader.fail("\"together\" needs at least one step");
    };
    fields
        .add(verb, vector::Field::Type::step, vector::Field::Shape::list,
             "Its value is a list of steps, none of which is another `together`.", read_children)
        .required()
        .not_empty();
  }

  void add_needs(Needs& needs, DryRun& so_far) const override {
    needs.capabilities.insert("concurrent");
    add_needs_of(children, needs, so_far);
  }

  void run(CaseRunner& runner) const override {
    std::vector<PendingRequest*> pausing;
    std::vector<PendingRequest*> awaited;
    for (const auto& child : children) {
      const auto* request = dynamic_cast<const RequestStep*>(child.get());
      const std::uint64_t more = child->times > 1 ? runner.test_case().past(vector::Limit::in_flight) : 0;
      for (unsigned copy = 0; copy < child->times + more; ++copy) {
        if (request == nullptr) {
          child->run(runner);
          continue;
        }
        PendingRequest& pending = runner.start(*request, copy);
        if (pending.pauses()) {
          pausing.push_back(&pending);
        } else if (!request->background) {
          awaited.push_back(&pending);
        }
      }
    }
    runner.await_pauses(pausing);
    for (PendingRequest* pending : awaited) runner.join(*pending);
  }
};

}  // namespace

Verb together_verb() {
  return make_verb<TogetherStep>("together", Roles::all, "Starts a list of steps at once, each `times` times.");
}

}  // namespace objwire::run
