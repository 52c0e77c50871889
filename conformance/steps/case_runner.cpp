#include "steps/case_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace objwire::run {
namespace {

using vector::NicFault;

// While a case holds a transfer, a request that makes no progress for this long is taken to be queued behind it.
constexpr int queueing_period_ms = 500;
// A queue pair may be set to retry for minutes, which is no fault of its server.
constexpr int longest_retries_ms = 3000;

}  // namespace

CaseRunner::CaseRunner(Lab& lab, const Case& which, peers::Server* builtin_server)
    : lab_(lab),
      case_(which),
      key_prefix_(fmt::format("{}/{}/", lab.prefix, random_hex(4))),
      recorder_(lab),
      upstream_(lab, recorder_, builtin_server, [this] { give_way(); }) {}

CaseRecord CaseRunner::run() {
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
    upstream_.bucket = bucket_.emplace(lab_, case_.vector->bucket).name();
    prepare();
    for (const auto& step : case_.vector->steps) {
      if (!upstream_.hung()) step->run(*this);
    }
  });
  // Each request's thread ends here, whatever went wrong.
  for (PendingRequest& pending : started_) guarded([&] { release(pending); });
  for (PendingRequest& pending : started_) guarded([&] { join(pending); });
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
    if (lab_.endpoint && case_.exclusive) lab_.remove_objects(lab_.bucket, key_prefix_);
  } catch (const io::Error&) {  // The lab tries again at the end, and reports what is left.
  }
  return recording;
}

PendingRequest& CaseRunner::start(const RequestStep& step, unsigned copy) {
  StartedRequest& pending = started_.emplace_back();
  pending.step = &step;
  pending.kind = step.kind();
  pending.label = step.label;
  pending.faults = step.faults;
  pending.copy = copy;
  pending.key = key_prefix_ + step.object_key(copy);
  pending.thread = std::jthread([this, &pending] {
    try {
      for (unsigned round = 0; round < pending.step->repeat && (round == 0 || !upstream_.hung()); ++round)
        run_request(*pending.step, pending);
    } catch (...) {
      pending.error = std::current_exception();
    }
    pending.done = true;
  });
  return pending;
}

std::vector<PendingRequest*> CaseRunner::requests_of(const std::string& label) {
  std::vector<PendingRequest*> found;
  for (PendingRequest& pending : started_) {
    if (pending.label == label) found.push_back(&pending);
  }
  return found;
}

// Every wait of a request has a deadline of its own.
void CaseRunner::join(PendingRequest& pending) {
  if (pending.thread.joinable()) pending.thread.join();
  if (pending.error) std::rethrow_exception(std::exchange(pending.error, nullptr));
}

// A server that has fewer buffers than there are requests may queue the rest (CON-5), and those cannot reach their
// pause.
void CaseRunner::await_pauses(std::vector<PendingRequest*> waiting) {
  const auto has_paused = [&](PendingRequest* pending) {
    const bool caught = pending->trap != 0 && lab_.nic->has_caught(pending->trap);
    if (caught && pending->is_held() && lab_.endpoint) begin_hold(*pending);
    return caught || pending->done || pending->stalled;
  };
  while (!waiting.empty() && !upstream_.hung()) {
    const io::Deadline deadline = is_holding() ? io::after(lab_.scaled(queueing_period_ms)) : lab_.answer_deadline();
    if (io::poll_until(deadline, [&] { return std::erase_if(waiting, has_paused) > 0; })) continue;
    left_waiting_ = true;
    return;
  }
}

void CaseRunner::begin_hold(PendingRequest& pending) {
  const std::lock_guard lock(holding_mutex_);
  if (!pending.released && holding_.insert(&pending).second) lab_.holds.begin_hold();
}

void CaseRunner::end_hold(PendingRequest& pending) {
  const std::lock_guard lock(holding_mutex_);
  if (holding_.erase(&pending) > 0) lab_.holds.end_hold();
}

void CaseRunner::end_all_holds() {
  for (PendingRequest& pending : started_) end_hold(pending);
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
  for (PendingRequest* pending : held) let_go(*pending);
}

void CaseRunner::let_go(PendingRequest& pending) {
  if (pending.released.exchange(true)) return;
  if (pending.pauses()) recorder_.remark(fmt::format("what was held for \"{}\" goes on", pending.label));
  end_hold(pending);
  if (pending.trap != 0) lab_.nic->fabric().release(pending.trap);
}

void CaseRunner::release(PendingRequest& pending) {
  if (pending.released) return;
  let_go(pending);
  if (const nic::TrapId trap = pending.trap; trap != 0)
    io::poll_until(io::after(lab_.scaled(2000)), [&] { return !lab_.nic->is_holding(trap); });
  await_release(pending);
}

void CaseRunner::come_to_rest() {
  io::poll_until(io::after(lab_.scaled(1000)), [&] {
    return std::ranges::all_of(recorder_.accesses(), [](const trace::Access& access) {
      return access.completed != trace::never || access.landed != trace::never;
    });
  });
}

void CaseRunner::arm(PendingRequest& pending, const trace::Window& window, std::uint64_t length) {
  const NicFault fault = *pending.faults.nic;
  const trace::Segment& segment = fault == NicFault::hold_last ? window.segments.back() : window.segments.front();
  nic::Trap trap{
      .target_qpn = window.target, .rkey = segment.rkey, .address = segment.address, .length = segment.length};
  if (fault == NicFault::hold_last) {
    trap.address += std::clamp<std::uint64_t>(length, 1, segment.length) - 1;
    trap.length = 1;
  }
  if (pending.faults.at_byte) {
    trap.address = segment.address + std::min(*pending.faults.at_byte, segment.length);
    trap.length = 1;
  }
  // A client's next attempt may use the same address and key.
  if (case_.vector->role != vector::Role::server && fault != NicFault::delay) trap.limit = 1;
  if (fault == NicFault::delay) trap.action = nic::Trap::Action::delay;
  if (fault == NicFault::cut) trap.action = nic::Trap::Action::cut;
  if (fault == NicFault::fail) trap.action = nic::Trap::Action::fail;
  if (fault == NicFault::cut) trap.limit = 0;
  if (fault == NicFault::drop) trap.action = nic::Trap::Action::drop;
  trap.delay = fault == NicFault::drop ? lab_.scaled(longest_retries_ms) : std::chrono::milliseconds(5);
  trap.bytes = pending.faults.after_bytes;
  if (const nic::TrapId old = pending.trap.exchange(lab_.nic->fabric().arm(trap)); old != 0)
    lab_.nic->fabric().release(old);
  if (pending.released) lab_.nic->fabric().release(pending.trap);
}

void CaseRunner::check_outcomes(CaseRecord& recording) {
  if (gave_way_ && !recording.skip)
    recording.skip = Skip("the server waited for a transfer that the suite held, so the suite let that go on early");
  const auto holds = [](const PendingRequest& pending) { return pending.is_held(); };
  const bool held_by_others = lab_.holds.total() > held_at_start_ && std::ranges::none_of(started_, holds);
  for (StartedRequest& pending : started_) {
    const RequestStep& step = *pending.step;
    const auto named = case_.vector->expect.find(step.label);
    const auto expected = named != case_.vector->expect.end() ? named->second : usual_outcomes(step);
    const bool met = std::ranges::any_of(
        expected, [&](auto& outcome) { return outcome == "any" || pending.outcomes.contains(outcome); });
    const std::string seen = fmt::format("\"{}\" ended as {}", step.label, fmt::join(pending.outcomes, " and "));
    const auto caught = [&](PendingRequest* copy) { return copy->trap != 0 && lab_.nic->has_caught(copy->trap); };
    const bool untouched = step.faults.nic && step.faults.nic != NicFault::refuse_registration &&
                           std::ranges::none_of(requests_of(step.label), caught);
    // A client can refuse a call early, for example after a HEAD, and so never meet the response that is dangerous.
    const bool avoided = std::ranges::count(expected, "failed") > 0 && pending.outcomes.contains("failed") &&
                         !pending.outcomes.contains("timed_out");
    const bool missed = untouched || (!step.faults.http.empty() && !pending.faulted && !avoided);
    if (!met && (left_waiting_ || (held_by_others && pending.outcomes.contains("timed_out")))) {
      recording.skip = Skip("the suite's own holds may have kept the server busy: " + seen, true);
    } else if (!met && expected.front().starts_with("fence-")) {
      recording.skip = Skip(fmt::format("no client has to fence: {}, and not as {}", seen, expected.front()), true);
    } else if (!met && case_.vector->role == vector::Role::server && pending.pauses() && caught(&pending) &&
               pending.outcomes.contains("failed")) {
      recording.skip = Skip("the server gave up on an operation while it was held", true);
    } else if (!met && !opts_out(pending.outcomes)) {
      recording.unexpected = fmt::format("{}, and not as {}", seen, fmt::join(expected, " or "));
    } else if (!met && !recording.skip) {
      recording.skip = Skip(pending.is_s3() ? "no transfer by RDMA: " + seen : seen, pending.outcomes.contains("busy"));
    } else if (missed && !recording.skip) {
      recording.skip =
          Skip(fmt::format("the fault found nothing to strike: {}", seen), pending.outcomes.contains("timed_out"));
    }
  }
}

std::uint64_t CaseRunner::next_tag() { return trace::mix(lab_.options.seed, case_.id) + ++tags_; }
trace::Content CaseRunner::fresh_payload(std::uint64_t size) { return trace::Content::payload(next_tag(), size); }
trace::Content CaseRunner::fresh_poison(std::uint64_t size) { return trace::Content::poison(next_tag(), size); }

void CaseRunner::note_stored(const std::string& label, const std::string& key,
                             const std::vector<std::uint64_t>& part_sizes, const trace::Response& response) {
  const std::lock_guard lock(mutex_);
  part_sizes_[key] = part_sizes;
  stored_[label] = response;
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

std::string CaseRunner::etag_of(const std::string& label) {
  if (label.empty()) return "";
  const std::lock_guard lock(mutex_);
  return stored_[label].headers.get("etag").value_or("\"none\"");
}

std::string CaseRunner::version_of(const std::string& label, const std::string& key) {
  if (label.empty()) return "";
  std::unique_lock lock(mutex_);
  const auto id = stored_[label].headers.get("x-amz-version-id");
  lock.unlock();
  // Some servers name each version, and keep only the newest.
  const auto is_kept = [&] {
    const trace::Response head = lab_.ask({"HEAD", wire::make_target(bucket(), key, {{"versionId", *id}})});
    return head.headers.get("x-amz-version-id") == id;
  };
  if (!id || id == "null" || (lab_.endpoint && !is_kept())) throw Skip("the bucket keeps no versions");
  return *id;
}

}  // namespace objwire::run
