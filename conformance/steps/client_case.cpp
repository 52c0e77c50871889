#include "steps/client_case.hpp"

#include <algorithm>

#include "model/slices.hpp"

namespace objwire::run {
namespace {

using trace::Call;
using trace::Content;
using vector::Step;
using Verb = Step::Verb;

constexpr std::uint64_t page = 4096;
constexpr int short_deadline_ms = 600;
constexpr int deadline_slack_ms = 5000;

std::vector<std::unique_ptr<adapter::HeaderT>> header_list(const trace::Headers& headers) {
  std::vector<std::unique_ptr<adapter::HeaderT>> list;
  for (const auto& [name, value] : headers.fields) {
    list.push_back(std::make_unique<adapter::HeaderT>());
    list.back()->name = trace::lower(name);
    list.back()->value = value;
  }
  return list;
}

}  // namespace

ClientCase::ClientCase(Lab& lab, const Case& which, Adapter& adapter, peers::Server* own_server)
    : CaseRunner(lab, which, own_server),
      adapter_(adapter),
      own_server_(own_server),
      mirror_(lab.options.device_memory ? std::make_unique<DeviceMirror>(adapter) : nullptr),
      proxy_(lab, recorder_, upstream_,
             [this](PendingRequest& flight, const trace::Window& window) { arm(flight, window, window.size()); }) {}

ClientCase::~ClientCase() {
  for (const unsigned device : links_down_) lab_.nic->fabric().set_link(device, true, adapter_.label());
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
  if (own_server_ != nullptr) upstream_.must({"PUT", wire::make_target(lab_.bucket)}, "set-up");
  // A command is a new process each time, so an earlier GET could teach it nothing.
  if (lab_.options.commands.given()) return;
  const auto steps = case_.vector->all_steps();
  if (case_.vector->cold || std::ranges::none_of(steps, [](const Step* step) { return step->verb == Verb::put; }))
    return;
  warm_up_ = {{.verb = Verb::store, .label = "set-up", .key = "warm-up", .size = 4096},
              {.verb = Verb::get, .label = "warm-up", .key = "warm-up"}};
  for (const Step& step : warm_up_) run_step(step);
}

std::unique_ptr<adapter::ClientT> ClientCase::client() const {
  auto settings = std::make_unique<adapter::ClientT>();
  settings->endpoint = proxy_.url();
  settings->forbid_fallback = case_.vector->forbid_fallback;
  if (case_.vector->part_size) settings->part_size = adjusted(*case_.vector->part_size);
  if (case_.form != vector::Form::text) {
    settings->extensions = adapter_.description().extensions;
    settings->transport = case_.form == vector::Form::rc ? "rc" : "dc";
  } else if (case_.vector->group() == "control") {
    settings->extensions = {"hello"};
  }
  return settings;
}

std::unique_ptr<adapter::BufferT> ClientCase::span(const char* data, std::uint64_t size) {
  auto buffer = std::make_unique<adapter::BufferT>();
  buffer->offset = data - adapter_.memory().data();
  buffer->length = size;
  return buffer;
}

char* ClientCase::take_memory(std::uint64_t size) {
  taken_.push_back({adapter_.allocate(size), size});
  char* data = adapter_.memory().data() + taken_.back().offset;
  if (mirror_) mirror_->allocate(data, size);
  return data;
}

ClientCase::CallerBuffer& ClientCase::buffer_for(const Step& step, std::uint64_t length) {
  const vector::WindowSpec& spec = step.window;
  const std::uint64_t with_slack = std::max<std::int64_t>(0, static_cast<std::int64_t>(length) + spec.slack);
  const std::uint64_t size = step.verb == Verb::put ? length : spec.size ? in_larger_parts(*spec.size) : with_slack;
  const std::lock_guard lock(mutex_);
  if (!spec.reuse.empty()) {
    CallerBuffer* old = by_label_[spec.reuse];
    if (old == nullptr || !old->user || old->buffer.size() != size)
      throw io::Error("the vector reuses a buffer that is busy or does not fit");
    close_buffer(*old);
    old->standing = old->standing && pool_registered_;
    return *(by_label_[step.label] = old);
  }
  char* data = nullptr;
  if (spec.pooled) {
    data = pool_ + pool_used_ + Buffer::guard_size + spec.misalign;
    pool_used_ += size + spec.misalign + 2 * Buffer::guard_size;
    if (pool_used_ > pool_size_)
      throw io::Error("the vector's pooled buffers need a \"register\" step first, and must fit 16 MiB");
  } else {
    data = take_memory(size + 3 * page) + page + spec.misalign;
  }
  const std::uint64_t watched = Buffer::worth_watching(size, length);
  adapter_.memory().reserve(data - adapter_.memory().data() - Buffer::guard_size, watched + 2 * Buffer::guard_size);
  buffers_.push_back(
      {Buffer(data, size, watched, fresh_poison(Buffer::guard_size), mirror_.get()), spec.pooled && pool_registered_});
  return *(by_label_[step.label] = &buffers_.back());
}

void ClientCase::close_buffer(CallerBuffer& caller) {
  if (!caller.user) return;
  const Content refill = recorder_.with([&](const trace::Trace& trace) { return trace.calls[*caller.user].refill; });
  const Content at_end = caller.buffer.snapshot({refill});
  recorder_.with([&](trace::Trace& trace) { trace.calls[*caller.user].at_end = at_end; });
  caller.user.reset();
}

adapter::CommandT ClientCase::command_for(const Call& call, const Buffer& buffer, bool deadline) {
  const auto fill = [&](auto& transfer) {
    transfer.client = client();
    transfer.bucket = lab_.bucket;
    transfer.key = call.key;
    transfer.buffer = span(buffer.data(), buffer.size());
    transfer.headers = header_list(call.headers);
    transfer.deadline_ms = deadline_ms(deadline);
  };
  adapter::CommandT command;
  if (call.kind == Call::Kind::put) {
    fill(*(command.put = std::make_unique<adapter::PutT>()));
    command.put->checksum = call.checksum;
    return command;
  }
  fill(*(command.get = std::make_unique<adapter::GetT>()));
  command.get->part_number = call.part_number;
  command.get->version_id = call.version_id;
  if (call.range) {
    command.get->range = std::make_unique<adapter::RangeT>();
    command.get->range->offset = call.range->offset;
    command.get->range->length = call.range->length;
  }
  return command;
}

std::size_t ClientCase::make_call(Call call, adapter::CommandT command, io::Milliseconds limit,
                                  PendingRequest* flight) {
  std::size_t index = 0;
  std::uint32_t id = 0;
  {
    // A cancel must find the command, however soon its request reaches the proxy.
    const std::lock_guard lock(mutex_);
    call.link_down = !links_down_.empty() && links_down_.size() < lab_.devices.size();
    call.cut_off = call.cut_off || (!links_down_.empty() && !call.link_down);
    index = recorder_.with([&](trace::Trace& trace) {
      call.began = lab_.stamp();
      trace.calls.push_back(std::move(call));
      return trace.calls.size() - 1;
    });
    id = adapter_.send(std::move(command));
    if (flight != nullptr) progress_[flight] = {id, index};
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
              {answer.delivered.begin(), answer.delivered.end()}};
    if (answer.bytes) result->bytes = *answer.bytes;
  } catch (const ClientGone& gone) {
    problem = std::string(adapter_.hung() ? "the client hung: " : "the client died: ") + gone.what();
  }
  recorder_.with([&](trace::Trace& trace) {
    trace.calls[index].ended = lab_.stamp();
    trace.calls[index].result = result;
    trace.calls[index].problem = problem;
  });
  if (result && result->outcome == "unsupported")
    throw io::Error("the adapter answered \"unsupported\" to a command that it must know, or has declared");
  return index;
}

void ClientCase::fly(PendingRequest& flight) {
  const Step& step = *flight.step;
  if (step.is_reading()) return fly_reading(flight);
  const bool put = step.verb == Verb::put;
  Call call{.step = step.label,
            .kind = put ? Call::Kind::put : Call::Kind::get,
            .key = flight.key,
            .range = step.span,
            .part_number = step.part,
            .version_id = version_of(step, flight.key),
            .headers = headers_of(step),
            .checksum = step.checksum,
            .part_size = client()->part_size ? std::optional(*client()->part_size) : std::nullopt,
            .forbid_fallback = case_.vector->forbid_fallback,
            .cut_off = step.deadline};
  if (call.range) call.range->length = adjusted(call.range->length);
  const std::uint64_t length = put          ? size_of(step)
                               : call.range ? call.range->length
                                            : selected_size(flight.key, {}, step.part);
  if (put) note_size(flight.key, length);
  const adapter::DescriptionT& limits = adapter_.description();
  if (limits.ranged_only && !put && !call.range) call.range = {0, length};
  CallerBuffer& caller = buffer_for(step, length);
  const Buffer& buffer = caller.buffer;
  const Content before = put ? fresh_payload(length) : fresh_poison(buffer.watched());
  buffer.fill(call.before = before);
  call.capacity = buffer.size();
  call.too_large = limits.max_transfer_size != 0 && call.capacity > limits.max_transfer_size;
  call.standing = caller.standing;
  call.hidden_buffer = adapter_.hides_buffers();
  call.registration_refused = step.nic && step.nic->action == vector::NicFault::Action::refuse_registration;
  if (call.registration_refused) {
    flight.trap = lab_.nic->fabric().arm({.action = nic::Trap::Action::refuse_registration, .label = adapter_.label()});
  }

  adapter::CommandT command = command_for(call, buffer, step.deadline);
  proxy_.enter(flight);
  const std::size_t index = make_call(call, std::move(command), answer_limit(step.deadline), &flight);
  // The buffer is the caller's again, and the caller puts it to other use at once.
  const Content at_return = buffer.snapshot({before});
  const Content refill = fresh_poison(buffer.watched());
  buffer.fill(refill);
  const auto guard_damage = buffer.guard_damage();
  buffer.mend_guards();
  proxy_.leave(flight);
  if (call.registration_refused) lab_.nic->fabric().release(flight.trap.exchange(0));
  const auto audit = put ? std::optional(upstream_.audit(flight.key)) : std::nullopt;
  recorder_.with([&](trace::Trace& trace) {
    Call& record = trace.calls[index];
    record.at_return = at_return;
    record.refill = refill;
    record.guard_damage = guard_damage;
    record.audit = audit;
  });
  name_outcomes(flight, index);
  {
    const std::lock_guard lock(mutex_);
    caller.user = index;
  }
  skip_if_past_limits(index);
}

// Such a call is still made, since a client that takes it has to get it right.
void ClientCase::skip_if_past_limits(std::size_t index) {
  recorder_.with([&](const trace::Trace& trace) {
    const Call& call = trace.calls[index];
    if (!call.result || call.completed()) return;
    if (call.too_large) throw Skip("the buffer is larger than the client's max_transfer_size");
    const auto is_own = [&](const trace::Exchange& asked) {
      return asked.step == call.step && asked.sent > call.began;
    };
    if (call.has_small_parts() && std::ranges::none_of(trace.asked, is_own))
      throw Skip("the client refused a part size below S3's 5 MiB: its adapter can declare min_part_size");
  });
}

void ClientCase::name_outcomes(PendingRequest& flight, std::size_t index) {
  recorder_.with([&](const trace::Trace& trace) {
    const Call& call = trace.calls[index];
    std::set<wire::Outcome> seen;
    bool in_form = case_.form == vector::Form::text;
    for (const trace::Exchange& exchange : trace.asked) {
      if (exchange.step == call.step && exchange.sent > call.began && wire::carries_token(exchange.request)) {
        seen.insert(wire::outcome_of(exchange.response));
        in_form = in_form || wire::token_of(exchange.request).is_ow1();
      }
    }
    flight.outcomes.insert(call.result ? call.result->outcome : "failed");
    if (call.completed()) {
      flight.outcomes.insert(!seen.contains(wire::Outcome::rdma) ? "http" : in_form ? "rdma" : "text");
      return;
    }
    flight.outcomes.insert("failed");
    if (seen.contains(wire::Outcome::declined) || seen.contains(wire::Outcome::ignored))
      flight.outcomes.insert("declined");
    if (seen.contains(wire::Outcome::busy)) flight.outcomes.insert("busy");
  });
}

void ClientCase::await_release(PendingRequest& flight) {
  if (flight.pauses()) io::poll_until(lab_.answer_deadline(), [&] { return !proxy_.carrying(flight); });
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
    for (PendingRequest* flight : flights(entry.first)) flight->outcomes.merge(fence_outcomes(so_far, entry.first));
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

std::vector<std::string> ClientCase::usual_outcomes(const Step& step) const {
  const bool troubled = !step.faults.empty() || step.nic || step.label == "warm-up";
  if (step.verb == Verb::open || step.verb == Verb::close) return {troubled ? "any" : "completed"};
  return {troubled ? "any" : "rdma"};
}

bool ClientCase::opts_out(const std::set<std::string>& outcomes) const {
  return outcomes.contains("http") || outcomes.contains("short") || outcomes.contains("text") ||
         outcomes.contains("declined") || outcomes.contains("busy");
}

}  // namespace objwire::run
