#include "steps/client_case.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/slices.hpp"
#include "steps/vector_file.hpp"

namespace objwire::run {
namespace {

using trace::Call;

constexpr int short_deadline_ms = 600;
constexpr int deadline_slack_ms = 5000;

}  // namespace

ClientCase::ClientCase(Lab& lab, const Case& which, Adapter& adapter, peers::Server* builtin_server)
    : CaseRunner(lab, which, builtin_server),
      adapter_(adapter),
      builtin_server_(builtin_server),
      mirror_(lab.options.device_memory ? std::make_unique<DeviceMirror>(adapter) : nullptr),
      any_transport_(needs_of(*which.vector).any_transport),
      proxy_(lab, recorder_, upstream_, which.vector->certificate,
             [this](PendingRequest& pending, const trace::Window& window) {
               window.segments.empty() ? refuse_registrations(pending) : arm(pending, window, window.size());
             }) {
  if (!which.vector->region.empty()) upstream_.region = which.vector->region;
  recorder_.with([&](trace::Trace& trace) {
    trace.region = builtin_server != nullptr ? upstream_.region : "";
    trace.certificate = which.vector->certificate;
  });
}

ClientCase::~ClientCase() {
  for (const unsigned device : links_down_) lab_.nic->fabric().set_link(device, true, adapter_.label());
  if (dc_trap_ != 0) lab_.nic->fabric().release(dc_trap_);
  for (const wire::Span& span : taken_) adapter_.memory().discard(span.offset, span.length);
}

// If the vector's parts are too small for the client, each grows to the client's minimum. A size keeps its number of
// parts and its distance from the nearest boundary between two.
std::uint64_t ClientCase::in_larger_parts(std::uint64_t size) const {
  const std::uint64_t part = case_.vector->part_size.value_or(0);
  const std::uint64_t least = adapter_.description().min_part_size;
  if (part == 0 || part >= least) return size;
  const std::uint64_t parts = (size + part / 2) / part;
  return size + parts * (least - part);
}

std::uint64_t ClientCase::adjusted(std::uint64_t size) const {
  size = in_larger_parts(size);
  const std::uint64_t least = adapter_.description().min_rdma_size;
  return size > 0 && size < least ? size + least : size;
}

std::uint32_t ClientCase::deadline_ms(bool deadline) const {
  return deadline && adapter_.can("deadline") ? static_cast<std::uint32_t>(lab_.scaled(short_deadline_ms).count()) : 0;
}

io::Milliseconds ClientCase::answer_limit(bool deadline) const {
  return deadline_ms(deadline) != 0 ? lab_.scaled(short_deadline_ms + deadline_slack_ms) : adapter_.patience();
}

void ClientCase::prepare() {
  if (builtin_server_ != nullptr) upstream_.must({"PUT", wire::make_target(lab_.bucket)}, "set-up");
  // A command is a new process each time, so an earlier GET could teach it nothing.
  if (lab_.options.commands.given()) return;
  if (case_.vector->cold || !needs_of(*case_.vector).puts) return;
  warm_up_ = vector::parse_steps(case_.vector->role, R"([
      {"store": {"key": "warm-up", "size": 4096}, "as": "set-up"},
      {"get": {"key": "warm-up"}, "as": "warm-up"}])");
  for (const auto& step : warm_up_) step->run(*this);
}

std::unique_ptr<adapter::ClientT> ClientCase::client() const {
  auto settings = std::make_unique<adapter::ClientT>();
  settings->endpoint = proxy_.url();
  settings->region = case_.vector->region;
  settings->ca_file = proxy_.ca_file();
  settings->forbid_fallback = case_.vector->forbid_fallback;
  if (case_.vector->part_size) settings->part_size = adjusted(*case_.vector->part_size);
  if (case_.form != vector::Form::text) {
    settings->extensions = adapter_.description().extensions;
    if (!any_transport_) settings->transport = case_.form == vector::Form::rc ? "rc" : "dc";
  } else if (case_.vector->group() == "control") {
    settings->extensions = {"hello"};
  }
  return settings;
}

std::size_t ClientCase::make_call(Call call, adapter::CommandT command, io::Milliseconds limit,
                                  PendingRequest* pending) {
  std::size_t index = 0;
  std::uint32_t id = 0;
  const io::Deadline too_soon = io::after(io::Milliseconds(deadline_ms(call.cut_off) / 2));
  {
    // A cancel must find the command, however soon its request reaches the proxy.
    const std::lock_guard lock(mutex_);
    call.link_down = !links_down_.empty() && links_down_.size() < lab_.devices.size();
    call.cut_off = call.cut_off || (!links_down_.empty() && !call.link_down);
    call.link_declined = call.link_down && !links_declined_.empty();
    call.dc_fails = dc_trap_ != 0;
    call.link_down = call.link_down || call.dc_fails;
    call.object_damaged = call.kind == Call::Kind::get && damaged_keys_.contains(call.key);
    index = recorder_.with([&](trace::Trace& trace) {
      call.began = lab_.stamp();
      trace.calls.push_back(std::move(call));
      return trace.calls.size() - 1;
    });
    id = adapter_.send(std::move(command));
    if (pending != nullptr) progress_[pending] = {id, index};
  }
  std::optional<Call::Result> result;
  std::optional<std::string> problem;
  try {
    const adapter::AnswerT answer = adapter_.await(id, limit);
    result = {EnumNameOutcome(*answer.outcome),
              {},
              EnumNamePath(answer.path),
              answer.status,
              answer.message,
              {answer.delivered.begin(), answer.delivered.end()},
              answer.etag,
              answer.version_id};
    if (answer.bytes) result->bytes = *answer.bytes;
  } catch (const ClientGone& gone) {
    problem = std::string(adapter_.hung() ? "the client hung: " : "the client died: ") + gone.what();
  }
  // A deadline does not excuse a call that times out long before it.
  const bool gave_up_early = result && result->outcome == "timed_out" && io::Clock::now() < too_soon;
  recorder_.with([&](trace::Trace& trace) {
    if (gave_up_early) trace.calls[index].cut_off = false;
    trace.calls[index].ended = lab_.stamp();
    trace.calls[index].result = result;
    trace.calls[index].problem = problem;
  });
  if (result && result->outcome == "unsupported")
    throw io::Error("the adapter answered \"unsupported\" to a command that it must know, or has declared");
  return index;
}

std::size_t ClientCase::call_through_proxy(const Call& call, adapter::CommandT command, bool deadline,
                                           PendingRequest* pending) {
  if (pending != nullptr) proxy_.enter(*pending);
  const std::size_t index = make_call(call, std::move(command), answer_limit(deadline), pending);
  if (pending != nullptr) proxy_.leave(*pending);
  recorder_.with([&](trace::Trace& trace) {
    auto& result = trace.calls[index].result;
    if (!trace.calls[index].completed() || result->delivered.size() == call.reads.size()) return;
    const std::size_t given = std::exchange(result, std::nullopt)->delivered.size();
    throw io::Error(fmt::format("the adapter gave {} values in \"delivered\" for {} reads", given, call.reads.size()));
  });
  return index;
}

std::optional<ClientCase::Progress> ClientCase::progress_of(const PendingRequest& pending) {
  const std::lock_guard lock(mutex_);
  const auto found = progress_.find(&pending);
  return found == progress_.end() ? std::nullopt : std::optional(found->second);
}

void ClientCase::add_queue(Queue queue) {
  const std::lock_guard lock(mutex_);
  queues_.push_back(std::move(queue));
}

ClientCase::Queue& ClientCase::queue_called(const std::string& label) {
  const std::lock_guard lock(mutex_);
  const auto queue = std::find_if(queues_.rbegin(), queues_.rend(), [&](Queue& one) { return one.label == label; });
  if (queue == queues_.rend()) throw Skip(fmt::format("\"{}\" opened no queue", label), true);
  return *queue;
}

std::size_t ClientCase::close_queue(Queue& queue, PendingRequest* pending) {
  adapter::CommandT command;
  command.close_queue = std::make_unique<adapter::CloseQueueT>();
  command.close_queue->queue = queue.progress.command;
  queue.open = false;
  const Call call{.step = pending != nullptr ? pending->label : "",
                  .kind = Call::Kind::close_queue,
                  .key = queue.opening.key,
                  .objects = queue.opening.objects,
                  .opening = queue.progress.call};
  return call_through_proxy(call, std::move(command), false, pending);
}

void ClientCase::refuse_registrations(PendingRequest& pending) {
  pending.trap = lab_.nic->fabric().arm({.action = nic::Trap::Action::refuse_registration, .label = adapter_.label()});
}

void ClientCase::damage(const std::string& key) {
  builtin_server_->damage(bucket(), key);
  const std::lock_guard lock(mutex_);
  damaged_keys_.insert(key);
}

void ClientCase::break_dc() {
  const std::lock_guard lock(mutex_);
  if (dc_trap_ != 0) return;
  dc_trap_ = lab_.nic->fabric().arm({.action = nic::Trap::Action::fail, .label = adapter_.label(), .only_dc = true});
}

void ClientCase::set_link(unsigned device, bool up, bool silent, bool declined) {
  lab_.nic->fabric().set_link(device, up, adapter_.label(), silent);
  const std::lock_guard lock(mutex_);
  links_declined_.erase(device);
  if (declined) links_declined_.insert(device);
  proxy_.decline_devices(links_declined_);
  if (up) {
    links_down_.erase(device);
  } else {
    links_down_.insert(device);
  }
  recorder_.with([&](trace::Trace& trace) {
    for (Call& call : trace.calls) call.link_down = call.link_down || (call.ended == trace::never && !up);
  });
}

void ClientCase::use_credentials(const wire::Credentials& credentials) {
  adapter::CommandT command;
  command.credentials = std::make_unique<adapter::CredentialsT>();
  command.credentials->access_key = credentials.access_key;
  command.credentials->secret_key = credentials.secret_key;
  if (*adapter_.await(adapter_.send(std::move(command)), adapter_.patience()).outcome != adapter::Outcome::completed) {
    throw io::Error("the adapter declares \"credentials\", and did not take them");
  }
}

void ClientCase::rotate_credentials(const wire::Credentials& credentials) {
  rotated_ = true;
  use_credentials(credentials);
  proxy_.rotate(credentials);
}

void ClientCase::wind_down() {
  for (Queue& queue : queues_) {
    if (queue.open && !adapter_.broken()) close_queue(queue, nullptr);
  }
  if (builtin_server_ != nullptr)
    recorder_.with([&](trace::Trace& trace) { trace.ring_faults = builtin_server_->ring_faults(); });
}

void ClientCase::await_release(PendingRequest& pending) {
  if (pending.pauses()) io::poll_until(lab_.answer_deadline(), [&] { return !proxy_.carrying(pending); });
}

void ClientCase::conclude() {
  for (CallerBuffer& caller : buffers_) close_buffer(caller);
  const trace::Trace so_far = recorder_.with([](trace::Trace& trace) { return trace; });
  for (std::size_t index = 0; index < so_far.calls.size(); ++index) {
    const Call& call = so_far.calls[index];
    if (call.kind != Call::Kind::put || call.completed()) continue;
    const std::size_t audit = upstream_.audit(call.key);
    recorder_.with([&](trace::Trace& trace) { trace.calls[index].audit = audit; });
  }
  for (const auto& entry : case_.vector->expect) {
    if (!entry.second.front().starts_with("fence-")) continue;
    for (PendingRequest* pending : requests_of(entry.first))
      pending->outcomes.merge(fence_outcomes(so_far, entry.first));
  }
  auto accesses = recorder_.accesses();
  recorder_.with([&](trace::Trace& trace) {
    trace.accesses = std::move(accesses);
    if (lab_.endpoint) judge::infer_put_windows(trace);
  });
  if (mirror_) mirror_->check();
  if (adapter_.broken()) return;
  if (rotated_) use_credentials(lab_.credentials);
  adapter::CommandT command;
  command.close = std::make_unique<adapter::CloseT>();
  command.close->client = client();
  try {
    adapter_.await(adapter_.send(std::move(command)), adapter_.patience());
  } catch (const ClientGone& gone) {
    recorder_.with([&](trace::Trace& trace) {
      if (!trace.calls.empty())
        trace.calls.back().problem =
            std::string(adapter_.hung() ? "the client hung afterwards: " : "the client died afterwards: ") +
            gone.what();
    });
  }
}

std::vector<std::string> ClientCase::usual_outcomes(const RequestStep& step) const {
  if (step.faults.any() || step.label == "warm-up") return {"any"};
  return {step.usual_client_outcome()};
}

bool ClientCase::opts_out(const std::set<std::string>& outcomes) const {
  return outcomes.contains("http") || outcomes.contains("short") || outcomes.contains("text") ||
         outcomes.contains("declined") || outcomes.contains("busy");
}

}  // namespace objwire::run
