#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

struct WaitStep final : TargetStep {
  void run(CaseRunner& runner) const override {
    for (PendingRequest* pending : runner.requests_of(target)) runner.join(*pending);
  }
};

}  // namespace

Verb wait_verb() { return make_verb<WaitStep>("wait", Roles::all, "Waits for a step to end."); }

}  // namespace objwire::run
