#include "steps/case_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "wire/digest.hpp"

namespace objwire::run {
namespace {

using vector::NicFault;
using vector::Step;
using Verb = Step::Verb;

// While a case holds a transfer, a request that makes no progress for this long is taken to be queued behind it.
constexpr int queueing_period_ms = 500;

bool is_flight(const Step& step) {
  return step.verb == Verb::get || step.verb == Verb::put || step.verb == Verb::request || step.verb == Verb::control ||
         step.is_reading();
}

}  // namespace

CaseRunner::CaseRunner(Lab& lab, const Case& which, peers::Server* own_server)
    : lab_(lab),
      case_(which),
      key_prefix_(fmt::format("{}/{}/", lab.prefix, random_hex(4))),
      recorder_(lab),
      upstream_(lab, recorder_, own_server, [this] { give_way(); }) {}

CaseRecord CaseRunner::play() {
  CaseRecord recording;
  const auto guarded = [&](const std::function<void()>& part) {
    try {
      part();
    } catch (const Skip& skip) {
      if (!recording.skip) recording.skip = skip;
    } catch (const std::exception& error) {
      if (!recording.error) recording.error = error.what();
    }
  };
  guarded([&] {
    prepare();
    for (const Step& step : case_.vector->steps) {
      if (!upstream_.hung()) run_step(step);
    }
  });
  // Each flight's thread ends here, whatever went wrong.
  for (PendingRequest& flight : flights_) guarded([&] { release(flight); });
  for (PendingRequest& flight : flights_) guarded([&] { join(flight); });
  if (!upstream_.hung()) guarded([&] { wind_down(); });
  guarded([&] { come_to_rest(); });
  guarded([&] { conclude(); });
  guarded([&] {
    auto accesses = recorder_.accesses();
    recorder_.with([&](trace::Trace& trace) { trace.accesses = std::move(accesses); });
    check_outcomes(recording);
  });
  recording.trace = recorder_.with([](trace::Trace& trace) { return trace; });
  recording.server_hung = upstream_.hung();

  const io::Shield shield;
  try {
    if (lab_.endpoint) upstream_.abort_uploads();
    if (lab_.endpoint && case_.exclusive) lab_.remove_objects(key_prefix_);
  } catch (const io::Error&) {  // The lab tries again at the end, and reports what is left.
  }
  return recording;
}

void CaseRunner::run_step(const Step& step) {
  if (is_flight(step)) {
    PendingRequest& flight = launch(step, 0);
    if (flight.pauses()) return await_pauses({&flight});
    if (!step.background) join(flight);
    return;
  }
  switch (step.verb) {
    case Verb::store:
      for (unsigned copy = 0; copy < step.times; ++copy) store(step, copy);
      break;
    case Verb::together: run_together(step); break;
    case Verb::wait:
      for (PendingRequest* flight : flights(step.target)) join(*flight);
      break;
    case Verb::settle: {
      // A running flight may end early. One that has ended may still be followed by a late access.
      const auto named = flights(step.target);
      const auto all_done = [&] {
        return std::ranges::all_of(named, [](PendingRequest* flight) { return flight->done.load(); });
      };
      const bool was_running = !all_done();
      io::poll_until(io::after(lab_.scaled(quiet_period_ms)), [&] { return was_running && all_done(); });
      break;
    }
    case Verb::release:
      for (PendingRequest* flight : flights(step.target)) release(*flight);
      break;
    case Verb::time_out:
      recorder_.remark("the held operations run out of retries at their sender, and stay on their way");
      for (PendingRequest* flight : flights(step.target)) {
        if (flight->trap != 0) lab_.nic->fabric().time_out(flight->trap);
        end_hold(*flight);
      }
      act(step);
      break;
    case Verb::restart:
      for (PendingRequest& flight : flights_) end_hold(flight);
      upstream_.restart();
      act(step);
      break;
    default: act(step);
  }
}

void CaseRunner::run_together(const Step& step) {
  std::vector<PendingRequest*> started;
  for (const Step& child : step.children) {
    for (unsigned copy = 0; copy < child.times; ++copy) {
      if (is_flight(child)) {
        started.push_back(&launch(child, copy));
      } else {
        run_step(child);
      }
    }
  }
  std::vector<PendingRequest*> pausing = started;
  std::erase_if(pausing, [](const PendingRequest* flight) { return !flight->pauses(); });
  await_pauses(pausing);
  for (PendingRequest* flight : started) {
    if (!flight->pauses() && !flight->step->background) join(*flight);
  }
}

std::string CaseRunner::key_of(const Step& step, unsigned copy) const {
  return key_prefix_ + step.key + (step.key_per_copy ? std::to_string(copy) : "");
}

PendingRequest& CaseRunner::launch(const Step& step, unsigned copy) {
  PendingRequest& flight = flights_.emplace_back();
  flight.step = &step;
  flight.copy = copy;
  flight.key = key_of(step, copy);
  flight.thread = std::jthread([this, &flight] {
    try {
      for (unsigned round = 0; round < flight.step->repeat && (round == 0 || !upstream_.hung()); ++round) fly(flight);
    } catch (...) {
      flight.error = std::current_exception();
    }
    flight.done = true;
  });
  return flight;
}

std::vector<PendingRequest*> CaseRunner::flights(const std::string& label) {
  std::vector<PendingRequest*> found;
  for (PendingRequest& flight : flights_) {
    if (flight.step->label == label) found.push_back(&flight);
  }
  return found;
}

// Every wait of a flight has a deadline of its own.
void CaseRunner::join(PendingRequest& flight) {
  if (flight.thread.joinable()) flight.thread.join();
  if (flight.error) std::rethrow_exception(std::exchange(flight.error, nullptr));
}

// A server that has fewer buffers than there are flights may queue the rest (CON-5), and those cannot reach their
// pause.
void CaseRunner::await_pauses(std::vector<PendingRequest*> waiting) {
  const auto has_paused = [&](PendingRequest* flight) {
    const bool caught = flight->trap != 0 && lab_.nic->has_caught(flight->trap);
    if (caught && flight->is_held() && lab_.endpoint) begin_hold(*flight);
    return caught || flight->done || flight->stalled;
  };
  while (!waiting.empty() && !upstream_.hung()) {
    const io::Deadline deadline = is_holding() ? io::after(lab_.scaled(queueing_period_ms)) : lab_.answer_deadline();
    if (io::poll_until(deadline, [&] { return std::erase_if(waiting, has_paused) > 0; })) continue;
    left_waiting_ = true;
    return;
  }
}

void CaseRunner::begin_hold(PendingRequest& flight) {
  const std::lock_guard lock(holding_mutex_);
  if (!flight.released && holding_.insert(&flight).second) lab_.holds.begin_hold();
}

void CaseRunner::end_hold(PendingRequest& flight) {
  const std::lock_guard lock(holding_mutex_);
  if (holding_.erase(&flight) > 0) lab_.holds.end_hold();
}

bool CaseRunner::is_holding() {
  const std::lock_guard lock(holding_mutex_);
  return !holding_.empty();
}

// The case is waiting for an answer, and the server may be waiting for what the case holds.
void CaseRunner::give_way() {
  std::unique_lock lock(holding_mutex_);
  const std::set<PendingRequest*> held = holding_;
  lock.unlock();
  if (!held.empty()) gave_way_ = true;
  for (PendingRequest* flight : held) let_go(*flight);
}

void CaseRunner::let_go(PendingRequest& flight) {
  if (flight.released.exchange(true)) return;
  if (flight.pauses()) recorder_.remark(fmt::format("what was held for \"{}\" goes on", flight.step->label));
  end_hold(flight);
  if (flight.trap != 0) lab_.nic->fabric().release(flight.trap);
}

void CaseRunner::release(PendingRequest& flight) {
  if (flight.released) return;
  let_go(flight);
  if (const nic::TrapId trap = flight.trap; trap != 0)
    io::poll_until(io::after(lab_.scaled(2000)), [&] { return !lab_.nic->is_holding(trap); });
  await_release(flight);
}

void CaseRunner::come_to_rest() {
  io::poll_until(io::after(lab_.scaled(1000)), [&] {
    return std::ranges::all_of(recorder_.accesses(), [](const trace::Access& access) {
      return access.completed != trace::never || access.landed != trace::never;
    });
  });
}

void CaseRunner::arm(PendingRequest& flight, const trace::Window& window, std::uint64_t length) {
  using Action = NicFault::Action;
  const NicFault& fault = *flight.step->nic;
  const trace::Segment& segment = fault.action == Action::hold_last ? window.segments.back() : window.segments.front();
  nic::Trap trap{
      .target_qpn = window.target, .rkey = segment.rkey, .address = segment.address, .length = segment.length};
  if (fault.action == Action::hold_last) {
    trap.address += std::clamp<std::uint64_t>(length, 1, segment.length) - 1;
    trap.length = 1;
  }
  // A client's next attempt may use the same address and key.
  if (case_.vector->role != vector::Role::server && fault.action != Action::delay) trap.limit = 1;
  if (fault.action == Action::delay) trap.action = nic::Trap::Action::delay;
  if (fault.action == Action::cut) trap.action = nic::Trap::Action::cut;
  if (fault.action == Action::fail) trap.action = nic::Trap::Action::fail;
  if (fault.action == Action::cut) trap.limit = 0;
  trap.delay = std::chrono::milliseconds(5);
  trap.bytes = fault.bytes;
  if (const nic::TrapId old = flight.trap.exchange(lab_.nic->fabric().arm(trap)); old != 0)
    lab_.nic->fabric().release(old);
  if (flight.released) lab_.nic->fabric().release(flight.trap);
}

void CaseRunner::check_outcomes(CaseRecord& recording) {
  if (gave_way_ && !recording.skip)
    recording.skip = Skip("the server waited for a transfer that the suite held, so the suite let that go on early");
  const auto holds = [](const PendingRequest& flight) { return flight.is_held(); };
  const bool held_by_others = lab_.holds.total() > held_at_start_ && std::ranges::none_of(flights_, holds);
  for (PendingRequest& flight : flights_) {
    const Step& step = *flight.step;
    const auto named = case_.vector->expect.find(step.label);
    const auto expected = named != case_.vector->expect.end() ? named->second : usual_outcomes(step);
    const bool met = std::ranges::any_of(
        expected, [&](auto& outcome) { return outcome == "any" || flight.outcomes.contains(outcome); });
    const std::string seen = fmt::format("\"{}\" ended as {}", step.label, fmt::join(flight.outcomes, " and "));
    const auto caught = [&](PendingRequest* copy) { return copy->trap != 0 && lab_.nic->has_caught(copy->trap); };
    const bool untouched = step.nic && step.nic->action != NicFault::Action::refuse_registration &&
                           std::ranges::none_of(flights(step.label), caught);
    // A client can refuse a call early, for example after a HEAD, and so never meet the response that is dangerous.
    const bool avoided = std::ranges::count(expected, "failed") > 0 && flight.outcomes.contains("failed") &&
                         !flight.outcomes.contains("timed_out");
    const bool missed = untouched || (!step.faults.empty() && !flight.faulted && !avoided);
    if (!met && (left_waiting_ || (held_by_others && flight.outcomes.contains("timed_out")))) {
      recording.skip = Skip("the suite's own holds may have kept the server busy: " + seen, true);
    } else if (!met && expected.front().starts_with("fence-")) {
      recording.skip = Skip(fmt::format("no client has to fence: {}, and not as {}", seen, expected.front()), true);
    } else if (!met && case_.vector->role == vector::Role::server && flight.pauses() && caught(&flight) &&
               flight.outcomes.contains("failed")) {
      recording.skip = Skip("the server gave up on an operation while it was held", true);
    } else if (!met && !opts_out(flight.outcomes)) {
      recording.unexpected = fmt::format("{}, and not as {}", seen, fmt::join(expected, " or "));
    } else if (!met && !recording.skip) {
      recording.skip = Skip(step.verb == Verb::control || step.is_reading() ? seen : "no transfer by RDMA: " + seen,
                            flight.outcomes.contains("busy"));
    } else if (missed && !recording.skip) {
      recording.skip =
          Skip(fmt::format("the fault found nothing to strike: {}", seen), flight.outcomes.contains("timed_out"));
    }
  }
}

std::uint64_t CaseRunner::next_tag() { return trace::mix(lab_.options.seed, case_.id) + ++tags_; }
trace::Content CaseRunner::fresh_payload(std::uint64_t size) { return trace::Content::payload(next_tag(), size); }
trace::Content CaseRunner::fresh_poison(std::uint64_t size) { return trace::Content::poison(next_tag(), size); }

void CaseRunner::store(const Step& step, unsigned copy) {
  const std::string key = key_of(step, copy);
  trace::Request request{"PUT", wire::make_target(lab_.bucket, key), step.headers};
  std::uint64_t total = 0;
  if (step.parts.empty()) {
    request.body = fresh_payload(total = size_of(step));
    if (!step.checksum.empty())
      request.headers.set(wire::find_checksum(step.checksum)->header, wire::checksum(step.checksum, request.body));
  } else {
    upstream_.must({"POST", wire::make_target(lab_.bucket, key, {{"uploads", ""}}), step.headers}, step.label);
    for (std::size_t part = 0; part < step.parts.size(); ++part) {
      const std::string target = wire::make_target(
          lab_.bucket, key, {{"partNumber", std::to_string(part + 1)}, {"uploadId", upstream_.upload(key).id}});
      upstream_.must({"PUT", target, {}, fresh_payload(adjusted(step.parts[part]))}, step.label);
      total += adjusted(step.parts[part]);
    }
    request = upstream_.completion(key);
  }
  const trace::Response response = upstream_.must(request, step.label);
  note_size(key, total);
  const std::lock_guard lock(mutex_);
  part_sizes_[key] = step.parts;
  stored_[step.label] = response;
}

void CaseRunner::note_size(const std::string& key, std::uint64_t size) {
  upstream_.expect_payload(size);
  const std::lock_guard lock(mutex_);
  sizes_[key] = std::max(sizes_[key], size);
}

std::uint64_t CaseRunner::selected_size(const std::string& key, const std::optional<wire::ByteRange>& range,
                                        std::uint32_t part) {
  constexpr std::uint64_t for_nothing = 4096;
  const std::lock_guard lock(mutex_);
  if (sizes_[key] == 0) return adjusted(for_nothing);
  if (range) return range->resolve(sizes_[key]).value_or(wire::Span{0, for_nothing}).length;
  return part > 0 && part <= part_sizes_[key].size() ? adjusted(part_sizes_[key][part - 1]) : sizes_[key];
}

trace::Headers CaseRunner::headers_of(const Step& step) {
  trace::Headers headers = step.headers;
  const std::lock_guard lock(mutex_);
  for (const auto& [header, label] : {std::pair{"if-match", step.if_match}, {"if-none-match", step.if_none_match}}) {
    if (!label.empty()) headers.set(header, stored_[label].headers.get("etag").value_or("\"none\""));
  }
  return headers;
}

std::string CaseRunner::version_of(const Step& step, const std::string& key) {
  if (step.version.empty()) return "";
  std::unique_lock lock(mutex_);
  const auto id = stored_[step.version].headers.get("x-amz-version-id");
  lock.unlock();
  // Some servers name each version, and keep only the newest.
  const auto is_kept = [&] {
    const trace::Response head = lab_.ask({"HEAD", wire::make_target(lab_.bucket, key, {{"versionId", *id}})});
    return head.headers.get("x-amz-version-id") == id;
  };
  if (!id || id == "null" || (lab_.endpoint && !is_kept())) throw Skip("the bucket keeps no versions");
  return *id;
}

}  // namespace objwire::run
