#include "steps/reading.hpp"

namespace objwire::run {
namespace {

struct CloseStep final : ReadingStep {
  std::string target = "open";

  void declare(Fields& fields) override { declare_queue(fields, target); }

  PendingRequest::Kind kind() const override { return PendingRequest::Kind::close_queue; }
  std::vector<std::string> usual_server_outcomes() const override { return {"closed"}; }
  std::string usual_client_outcome() const override { return "completed"; }

  void send(ServerCase& runner, PendingRequest& pending) const override {
    pending.outcomes.merge(runner.close_queue(runner.queue_called(target), label));
  }

  void call(ClientCase& runner, PendingRequest& pending) const override {
    name_outcomes(runner, pending, runner.close_queue(runner.queue_called(target), &pending));
  }
};

}  // namespace

Verb close_verb() { return make_verb<CloseStep>("close", Roles::all, "Closes a queue."); }

}  // namespace objwire::run
