#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

struct RestartStep final : Step {
  void add_needs(Needs& needs, DryRun&) const override {
    needs.lab.push_back({LabNeed::Kind::launched_server});
    needs.monopolizes_server = true;
  }

  bool depends_on_form() const override { return false; }

  void run(CaseRunner& runner) const override {
    runner.end_all_holds();
    runner.upstream().restart();
    runner.run_for_role(*this);
  }

  void run_in_server_case(ServerCase& runner) const override { runner.sessions().forget_session(); }
};

}  // namespace

Verb restart_verb() {
  return make_verb<RestartStep>(
      "restart", Roles::all,
      "Kills a launched server and starts it again, or makes the suite's own forget its sessions.");
}

}  // namespace objwire::run
