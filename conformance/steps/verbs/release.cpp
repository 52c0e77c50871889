#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

struct ReleaseStep final : TargetStep {
  void run(CaseRunner& runner) const override {
    for (PendingRequest* pending : runner.requests_of(target)) runner.release(*pending);
  }
};

}  // namespace

Verb release_verb() { return make_verb<ReleaseStep>("release", Roles::all, "Lets what is held or stalled go on."); }

}  // namespace objwire::run
