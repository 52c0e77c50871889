// The steps of a client's case that are not calls to get or put.
#include <fmt/core.h>

#include "bindings/cuobject/token.hpp"
#include "steps/client_case.hpp"

namespace objwire::run {
namespace {

using trace::Call;
using trace::Content;
using vector::Step;
using Verb = Step::Verb;

constexpr std::uint64_t probe_size = 32;
constexpr std::size_t most_probes = 8;

}  // namespace

void ClientCase::act(const Step& step) {
  switch (step.verb) {
    case Verb::cancel: cancel(step); break;
    case Verb::probe: probe(step); break;
    case Verb::link: set_link(step); break;
    case Verb::register_buffer:
    case Verb::deregister_buffer: change_registration(step); break;
    case Verb::rotate: {
      wire::Credentials next = lab_.issue_credentials();
      next.region = lab_.credentials.region;
      rotated_ = true;
      use_credentials(next);
      proxy_.rotate(next);
      recorder_.remark("the client's credentials are replaced");
      break;
    }
    default: break;
  }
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

void ClientCase::cancel(const Step& step) {
  for (PendingRequest* flight : flights(step.target)) {
    std::optional<Progress> progress;
    io::poll_until(lab_.answer_deadline(), [&] {
      const std::lock_guard lock(mutex_);
      if (progress_.contains(flight)) progress = progress_.at(flight);
      return progress || flight->done;
    });
    if (!progress) continue;
    recorder_.with([&](trace::Trace& trace) { trace.calls[progress->call].cut_off = true; });
    recorder_.remark(fmt::format("the caller cancels \"{}\"", step.target));
    adapter::CommandT command;
    command.cancel = std::make_unique<adapter::CancelT>();
    command.cancel->call = progress->command;
    try {
      adapter_.await(adapter_.send(std::move(command)), adapter_.patience());
    } catch (const ClientGone&) {  // The call itself records that.
    }
  }
}

void ClientCase::probe(const Step& step) {
  std::vector<std::pair<std::size_t, wire::Token>> tokens;
  recorder_.with([&](const trace::Trace& trace) {
    for (std::size_t index = 0; index < trace.asked.size() && tokens.size() < most_probes; ++index) {
      auto token = token_in(trace.asked[index].request);
      if (const auto ring = ring_in(trace.asked[index].request); token && ring && step.at == "ring")
        token->segments = {ring->place};
      if (token && trace.asked[index].step == step.target) tokens.emplace_back(index, *token);
    }
  });
  if (tokens.empty()) throw Skip(fmt::format("\"{}\" sent no token to probe", step.target), true);
  for (const auto& [index, token] : tokens) probe(step, index, token);
}

void ClientCase::probe(const Step& step, std::size_t asked, const wire::Token& token) {
  const bool outside = step.at == "before" || step.at == "after";
  const std::uint64_t length = outside ? 1 : std::min(probe_size, token.size());
  const std::int64_t offset = !outside ? 0 : step.at == "before" ? -1 : static_cast<std::int64_t>(token.size());
  const std::lock_guard lock(mutex_);
  std::vector<Content> before;
  for (const CallerBuffer& caller : buffers_) before.push_back(caller.buffer.snapshot());

  trace::Probe record{asked, step.write, outside, step.at == "ring", lab_.stamp()};
  const auto moved =
      own_server_->probe(token, offset, length, step.write ? std::optional(fresh_payload(length)) : std::nullopt);
  record.succeeded = moved.has_value();
  // Only the probe's own bytes count, since other transfers may be running. What it spoiled is put back.
  const std::string bytes = moved.value_or(Content()).str();
  auto earlier = before.begin();
  for (const CallerBuffer& caller : buffers_) {
    const Buffer& buffer = caller.buffer;
    const std::size_t at = bytes.size() == probe_size ? buffer.snapshot().str().find(bytes) : std::string_view::npos;
    if (at != std::string_view::npos) {
      record.harm = fmt::format("{} the caller's buffer from byte {}", step.write ? "overwrote" : "read", at);
      if (step.write) buffer.poke(static_cast<std::int64_t>(at), earlier->slice(at, length));
    } else if (const auto damage = outside && moved ? buffer.guard_damage() : std::nullopt) {
      record.harm = "changed the memory beside the buffer: " + *damage;
      buffer.mend_guards();
    }
    ++earlier;
  }
  recorder_.with([&](trace::Trace& trace) { trace.probes.push_back(record); });
}

void ClientCase::set_link(const Step& step) {
  if (step.device >= lab_.devices.size()) throw Skip("needs more RDMA devices");
  recorder_.remark(fmt::format("the client's link {} goes {}", step.device, step.up ? "up" : "down"));
  lab_.nic->fabric().set_link(step.device, step.up, adapter_.label(), step.silent);
  const std::lock_guard lock(mutex_);
  if (step.up) {
    links_down_.erase(step.device);
  } else {
    links_down_.insert(step.device);
  }
  recorder_.with([&](trace::Trace& trace) {
    for (Call& call : trace.calls) call.link_down = call.link_down || (call.ended == trace::never && !step.up);
  });
}

void ClientCase::change_registration(const Step& step) {
  const bool making = step.verb == Verb::register_buffer;
  if (const std::lock_guard lock(mutex_); pool_ == nullptr) {
    pool_size_ = (16 << 20) + 64 * adapter_.description().min_rdma_size + 8 * adapter_.description().min_part_size;
    pool_ = take_memory(pool_size_);
  }
  recorder_.with([&](trace::Trace& trace) {
    for (Call& call : trace.calls)
      call.cut_off = call.cut_off || (!making && call.standing && call.ended == trace::never);
  });
  auto registration = std::make_unique<adapter::RegistrationT>();
  registration->client = client();
  registration->buffer = span(pool_, pool_size_);
  adapter::CommandT command;
  (making ? command.register_buffer : command.deregister_buffer) = std::move(registration);
  const Call call{.step = step.label, .kind = making ? Call::Kind::register_buffer : Call::Kind::deregister_buffer};
  const std::size_t index = make_call(call, std::move(command), adapter_.patience(), nullptr);
  const bool completed = recorder_.with([&](const trace::Trace& trace) { return trace.calls[index].completed(); });
  if (making && !completed) throw Skip("the client could not make a standing registration");
  const std::lock_guard lock(mutex_);
  if (completed) pool_registered_ = making;
}

}  // namespace objwire::run
