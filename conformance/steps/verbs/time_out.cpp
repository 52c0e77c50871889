#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

struct TimeOutStep final : TargetStep {
  void run(CaseRunner& runner) const override {
    runner.recorder().remark("the held operations run out of retries at their sender, and stay on their way");
    for (PendingRequest* pending : runner.requests_of(target)) {
      if (pending->trap != 0) runner.lab().nic->fabric().time_out(pending->trap);
      runner.end_hold(*pending);
    }
    runner.run_for_role(*this);
  }

  void run_in_server_case(ServerCase& runner) const override {
    for (const PendingRequest* pending : runner.requests_of(target)) runner.disturb(*pending);
  }
};

}  // namespace

Verb time_out_verb() {
  return make_verb<TimeOutStep>("time_out", Roles::all,
                                "Fails the held operations at their sender. They still land on release.");
}

}  // namespace objwire::run
