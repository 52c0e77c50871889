#include <fmt/core.h>

#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

struct LinkStep final : Step {
  unsigned device = 0;
  bool up = true;
  bool silent = false;
  bool declined = false;
  bool only_dc = false;

  void declare(Fields& fields) override {
    fields.add("device", device, "The number of the client's RDMA device.");
    fields.add("up", up, "The link comes up. Otherwise it goes down.");
    fields.add("silent", silent, "The port's state does not show the change.");
    fields.add("declined", declined, "The server declines the tokens that name the dead link.").only(Roles::client);
    fields.add("only_dc", only_dc,
               "Only DC stops working, on every device, until the case ends. The client may choose its transport.");
    fields.then([this](vector::Reader& reader, vector::Scope&) {
      if (up && (declined || only_dc)) reader.fail(R"("declined" and "only_dc" need "up": false)");
    });
  }

  void add_needs(Needs& needs, DryRun&) const override {
    needs.lab.push_back({LabNeed::Kind::nic_controls});
    needs.any_transport = needs.any_transport || only_dc;
    if (!only_dc) needs.capabilities.insert("failover");
  }

  void run_in_client_case(ClientCase& runner) const override {
    if (only_dc) {
      runner.recorder().remark("DC stops working for the client");
      return runner.break_dc();
    }
    if (device >= runner.lab().devices.size()) throw Skip("needs more RDMA devices");
    runner.recorder().remark(fmt::format("the client's link {} goes {}", device, up ? "up" : "down"));
    runner.set_link(device, up, silent, declined);
  }
};

}  // namespace

Verb link_verb() {
  return make_verb<LinkStep>("link", Roles::client_and_pair, "Takes one of the client's links down, or brings it up.");
}

}  // namespace objwire::run
