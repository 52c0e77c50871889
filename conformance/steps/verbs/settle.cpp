#include <algorithm>

#include "steps/case_runner.hpp"

namespace objwire::run {
namespace {

struct SettleStep final : TargetStep {
  void run(CaseRunner& runner) const override {
    // A running request may end early. One that has ended may still be followed by a late access.
    const auto named = runner.requests_of(target);
    const auto all_done = [&] {
      return std::ranges::all_of(named, [](PendingRequest* pending) { return pending->done.load(); });
    };
    const bool was_running = !all_done();
    io::poll_until(io::after(runner.lab().scaled(quiet_period_ms)), [&] { return was_running && all_done(); });
  }
};

}  // namespace

Verb settle_verb() {
  return make_verb<SettleStep>("settle", Roles::all,
                               "Waits for a running step to end, or for a quiet period of 150 ms. That can miss a "
                               "fault, but never invents one.");
}

}  // namespace objwire::run
