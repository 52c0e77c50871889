#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

struct IdleStep final : Step {
  static constexpr unsigned longest_ms = 5000;
  unsigned ms = 0;

  void declare(Fields& fields) override {
    fields.add("ms", ms, "How many milliseconds. `--time-scale` multiplies them.").required().at_most(longest_ms);
  }

  void run(CaseRunner& runner) const override {
    runner.recorder().remark("nothing happens for a while");
    io::pause_for(runner.lab().scaled(static_cast<int>(ms)));
  }
};

}  // namespace

Verb idle_verb() { return make_verb<IdleStep>("idle", Roles::all, "Lets time pass, and leaves connections idle."); }

}  // namespace objwire::run
