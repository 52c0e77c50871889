#include <fmt/core.h>

#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

struct LinkStep final : Step {
  unsigned device = 0;
  bool up = true;
  bool silent = false;

  void declare(Fields& fields) override {
    fields.add("device", device, "The number of the client's RDMA device.");
    fields.add("up", up, "The link comes up. Otherwise it goes down.");
    fields.add("silent", silent, "The port's state does not show the change.");
  }

  void add_needs(Needs& needs, DryRun&) const override {
    needs.lab.push_back({LabNeed::Kind::nic_controls});
    needs.capabilities.insert("failover");
  }

  void run_in_client_case(ClientCase& runner) const override {
    if (device >= runner.lab().devices.size()) throw Skip("needs more RDMA devices");
    runner.recorder().remark(fmt::format("the client's link {} goes {}", device, up ? "up" : "down"));
    runner.set_link(device, up, silent);
  }
};

}  // namespace

Verb link_verb() {
  return make_verb<LinkStep>("link", Roles::client_and_pair, "Takes one of the client's links down, or brings it up.");
}

}  // namespace objwire::run
