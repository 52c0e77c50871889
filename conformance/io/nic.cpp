#include "io/nic.hpp"

#include <infiniband/verbs.h>

#include <algorithm>

#include "control/reasons.hpp"

namespace objwire::io {

void note_event(trace::Access& access, const nic::Event& event) {
  using enum nic::EventKind;
  if (access.refusal.empty() && event.status != 0) {
    access.refusal = event.text;
    access.target_was_not_ready = event.text == nic::reasons::not_ready;
    access.ends_disagree = std::ranges::count(nic::reasons::mismatches, event.text) > 0;
  }
  if (event.kind == posted) {
    access.write = event.opcode == nic::Opcode::write;
    access.remote = {event.address, event.length, event.rkey};
    access.source = event.source_qpn;
    access.target = event.target_qpn;
    access.posted = event.sequence;
    access.from_exposed_memory = (event.access & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)) != 0;
  } else if (event.kind == accessed) {
    access.landed = event.sequence;
    access.moved = event.moved;
    access.digest = event.digest;
  } else if (event.kind == completed) {
    access.completed = event.sequence;
    access.status = event.status;
  }
}

Nic::Nic(const std::filesystem::path& folder) : fabric_(folder), cursor_(fabric_.stamp()) {
  reader_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(Milliseconds(10));
      const std::lock_guard lock(mutex_);
      catch_up();
    }
  });
}

void Nic::catch_up() {
  const nic::Fabric::Batch batch = fabric_.read(cursor_, Milliseconds(0));
  if (batch.lost > 0) last_loss_ = cursor_;
  for (const nic::Event& event : batch.events) take(event);
}

void Nic::take(const nic::Event& event) {
  using enum nic::EventKind;
  labels_.insert(event.label);
  if (event.kind == unsupported) unsupported_.insert(event.text);
  if (event.kind == registered) {
    const trace::Registration made{{event.address, event.length, event.rkey}, event.access, event.sequence};
    by_rkey_.emplace(event.rkey, Registered{event.label, event.file, made});
  }
  if (event.kind == revoked && by_rkey_.contains(event.rkey))
    std::prev(by_rkey_.upper_bound(event.rkey))->second.registration.revoked = event.sequence;
  if (event.kind == look_up_held) held_.try_emplace(event.trap);
  if (event.operation == 0 || event.opcode == nic::Opcode::send) return;
  if (event.trap != 0) held_.try_emplace(event.trap);
  if (event.kind == held) held_[event.trap].insert(event.operation);

  if (event.kind == accessed) {
    for (auto& entry : held_) entry.second.erase(event.operation);
  }
  note_event(by_target_[event.target_qpn][event.operation], event);
}

std::vector<trace::Access> Nic::accesses(const std::set<std::uint32_t>& targets, trace::Stamp since) {
  const std::lock_guard lock(mutex_);
  catch_up();
  if (last_loss_ > since) throw Error("the emulated NIC's log overflowed: try again with --jobs 1");
  std::vector<trace::Access> found;
  for (const std::uint32_t target : targets) {
    for (const auto& entry : by_target_[target]) {
      if (entry.second.posted > since) found.push_back(entry.second);
    }
  }
  std::ranges::sort(found, {}, &trace::Access::posted);
  return found;
}

std::vector<trace::Registration> Nic::registrations(const std::set<std::uint32_t>& rkeys,
                                                    std::optional<std::uint32_t> label,
                                                    const nic::FileId& callers_memory, trace::Stamp since) {
  const std::lock_guard lock(mutex_);
  catch_up();
  std::vector<trace::Registration> found;
  for (const auto& [rkey, entry] : by_rkey_) {
    if (entry.registration.revoked <= since || (entry.label != label && !rkeys.contains(rkey))) continue;
    found.push_back(entry.registration);
    found.back().of_callers_memory = label && entry.file == callers_memory;
  }
  std::ranges::sort(found, {}, &trace::Registration::registered);
  return found;
}

bool Nic::has_caught(nic::TrapId trap) {
  const std::lock_guard lock(mutex_);
  catch_up();
  return held_.contains(trap);
}

bool Nic::is_holding(nic::TrapId trap) {
  const std::lock_guard lock(mutex_);
  catch_up();
  return held_.contains(trap) && !held_.at(trap).empty();
}

bool Nic::has_attached(std::uint32_t label) {
  const std::lock_guard lock(mutex_);
  catch_up();
  return labels_.contains(label);
}

std::set<std::string> Nic::unsupported_calls() {
  const std::lock_guard lock(mutex_);
  catch_up();
  return unsupported_;
}

}  // namespace objwire::io
