#include "link/faults.hpp"

namespace objwire::nic {
namespace {

template <class Value>
bool allows(const std::optional<Value>& wanted, Value value) {
  return !wanted || *wanted == value;
}

bool overlaps(const Trap& trap, const Subject& subject) {
  if (trap.length == 0) return true;
  if (subject.length == 0 || subject.opcode == Opcode::send) return false;
  return subject.address >= trap.address ? subject.address - trap.address < trap.length
                                         : trap.address - subject.address < subject.length;
}

template <class Predicate>
TrapSlot* oldest(const Directory& directory, const Directory::Lock& state, std::uint32_t label, Predicate matches) {
  TrapSlot* found = nullptr;
  // Newest first, so that the search can stop once it has seen every armed trap.
  std::uint32_t left = state->armed;
  for (TrapId back = 0; left > 0 && back < trap_capacity; ++back) {
    TrapSlot& slot = state->traps[(state->last_trap - back) % trap_capacity];
    if (slot.owner == 0) continue;
    --left;
    const bool spent = slot.trap.limit != 0 && slot.caught >= slot.trap.limit;
    if (spent || !allows(slot.trap.label, label) || !matches(slot.trap)) continue;
    if ((found == nullptr || slot.id < found->id) && still_armed(directory, state, slot)) found = &slot;
  }
  return found;
}

}  // namespace

void disarm(const Directory::Lock& state, TrapSlot& slot) {
  slot.owner = 0;
  publish();
  --state->armed;
}

bool still_armed(const Directory& directory, const Directory::Lock& state, TrapSlot& slot) {
  if (slot.owner != 0 && !directory.is_alive(slot.owner)) disarm(state, slot);
  return slot.owner != 0;
}

std::optional<Catch> catch_operation(const Directory& directory, const Request& request, std::uint32_t label) {
  const Subject& subject = request.subject;
  const Directory::Lock state(directory);
  TrapSlot* slot = oldest(directory, state, label, [&](const Trap& trap) {
    if (trap.action == Trap::Action::refuse_registration || trap.action == Trap::Action::hold_look_up) return false;
    return (!trap.only_dc || request.source == Service::dci) && allows(trap.opcode, subject.opcode) &&
           allows(trap.target_qpn, subject.target_qpn) && allows(trap.rkey, subject.rkey) && overlaps(trap, subject);
  });
  if (slot == nullptr) return std::nullopt;
  Catch caught{slot->id, slot->trap, slot->time_outs, slot->trap.action == Trap::Action::fail ? 0 : subject.length};
  if (slot->trap.action == Trap::Action::cut) {
    caught.allowance = std::min(subject.length, slot->trap.bytes - slot->bytes_passed);
    slot->bytes_passed += caught.allowance;
    if (caught.allowance == subject.length) return std::nullopt;
  }
  ++slot->caught;
  return caught;
}

bool catch_registration(const Directory& directory, std::uint32_t label) {
  const Directory::Lock state(directory);
  TrapSlot* slot = oldest(directory, state, label,
                          [](const Trap& trap) { return trap.action == Trap::Action::refuse_registration; });
  if (slot != nullptr) ++slot->caught;
  return slot != nullptr;
}

std::optional<Catch> catch_look_up(const Directory& directory, const Gid& neighbour) {
  const Directory::Lock state(directory);
  const TrapSlot* slot = oldest(directory, state, 0, [&](const Trap& trap) {
    return trap.action == Trap::Action::hold_look_up && trap.gid == neighbour;
  });
  return slot != nullptr ? std::optional(Catch{slot->id, slot->trap}) : std::nullopt;
}

TrapState trap_state(const Directory& directory, const Catch& caught) {
  const Directory::Lock state(directory);
  TrapSlot& slot = state->traps[caught.id % trap_capacity];
  if (slot.id != caught.id) return {};
  return {still_armed(directory, state, slot), slot.time_outs != caught.time_outs};
}

bool wants_digests(const Directory& directory) {
  return std::ranges::any_of(directory.shared().digest_owners,
                             [&](std::uint32_t owner) { return owner != 0 && directory.is_alive(owner); });
}

bool Links::resolves(unsigned device, const Gid& neighbour) const {
  const auto owner = topology.device_with(neighbour);
  return owner && !dead_for_all[*owner] && !dead[device];
}

Links links_for(const Directory& directory, std::uint32_t label) {
  const Directory::Lock state(directory);
  Links links{.topology = state->topology};
  for (Outage& outage : state->outages) {
    if (outage.owner != 0 && !directory.is_alive(outage.owner)) outage.owner = 0;
    if (outage.owner == 0 || outage.device >= max_devices || !allows(outage.label, label)) continue;
    links.dead.set(outage.device);
    if (!outage.label) links.dead_for_all.set(outage.device);
    if (!outage.silent) links.port_down.set(outage.device);
  }
  return links;
}

}  // namespace objwire::nic
