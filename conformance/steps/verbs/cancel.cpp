#include <fmt/core.h>

#include "steps/client_case.hpp"
#include "steps/server_case.hpp"

namespace objwire::run {
namespace {

struct CancelStep final : TargetStep {
  void add_needs(Needs& needs, DryRun&) const override { needs.capabilities.insert("cancel"); }

  void run_in_server_case(ServerCase& runner) const override {
    for (PendingRequest* pending : runner.requests_of(target)) {
      const ServerCase::Progress progress = runner.disturb(*pending);
      if (!progress.exchange || !progress.connection) continue;
      runner.recorder().remark("the client hangs up");
      runner.upstream().abandon(*progress.exchange);
      progress.connection->socket().shut_down();
      runner.join(*pending);
    }
  }

  void run_in_client_case(ClientCase& runner) const override {
    for (PendingRequest* pending : runner.requests_of(target)) {
      std::optional<ClientCase::Progress> progress;
      io::poll_until(runner.lab().answer_deadline(), [&] {
        progress = runner.progress_of(*pending);
        return progress || pending->done;
      });
      if (!progress) continue;
      runner.recorder().with([&](trace::Trace& trace) { trace.calls[progress->call].cut_off = true; });
      runner.recorder().remark(fmt::format("the caller cancels \"{}\"", target));
      adapter::CommandT command;
      command.cancel = std::make_unique<adapter::CancelT>();
      command.cancel->call = progress->command;
      try {
        runner.adapter().await(runner.adapter().send(std::move(command)), runner.adapter().patience());
      } catch (const ClientGone&) {  // The call itself records that.
      }
    }
  }
};

}  // namespace

Verb cancel_verb() {
  return make_verb<CancelStep>("cancel", Roles::all, "The runner hangs up, or the adapter is told to cancel.");
}

}  // namespace objwire::run
