#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

struct DeregisterStep final : Step {
  void run_in_client_case(ClientCase& runner) const override { runner.set_registration(label, false); }
};

}  // namespace

Verb deregister_verb() {
  return make_verb<DeregisterStep>("deregister", Roles::client_and_pair, "Ends the standing registration.");
}

}  // namespace objwire::run
