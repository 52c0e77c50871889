#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

struct RegisterStep final : Step {
  void add_needs(Needs& needs, DryRun&) const override { needs.capabilities.insert("registration"); }

  void run_in_client_case(ClientCase& runner) const override {
    if (!runner.set_registration(label, true)) throw Skip("the client could not make a standing registration");
  }
};

}  // namespace

Verb register_verb() {
  return make_verb<RegisterStep>("register", Roles::client_and_pair,
                                 "Makes the standing registration that `pooled` buffers lie in.");
}

}  // namespace objwire::run
