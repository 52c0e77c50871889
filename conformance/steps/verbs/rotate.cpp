#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

struct RotateStep final : Step {
  void add_needs(Needs& needs, DryRun&) const override { needs.capabilities.insert("credentials"); }

  void run_in_client_case(ClientCase& runner) const override {
    wire::Credentials next = runner.lab().issue_credentials();
    next.region = runner.lab().credentials.region;
    runner.rotate_credentials(next);
    runner.recorder().remark("the client's credentials are replaced");
  }
};

}  // namespace

Verb rotate_verb() { return make_verb<RotateStep>("rotate", Roles::client, "Replaces the client's credentials."); }

}  // namespace objwire::run
