#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

struct RevokeStep final : TargetStep {
  void add_needs(Needs& needs, DryRun&) const override { needs.breaks_transfer = true; }

  void run_in_server_case(ServerCase& runner) const override {
    for (const PendingRequest* pending : runner.requests_of(target)) {
      runner.revoke(*pending);
      if (runner.disturb(*pending).exchange) runner.recorder().remark("the client revokes the window");
    }
  }
};

}  // namespace

Verb revoke_verb() {
  return make_verb<RevokeStep>("revoke", Roles::server, "The runner deregisters a step's window, and a queue's ring.");
}

}  // namespace objwire::run
