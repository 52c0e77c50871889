// Traps and link outages, as the NIC obeys them. Those whose owner has died are ignored.
#pragma once

#include <bitset>

#include "link/directory.hpp"
#include "link/frame.hpp"

namespace objwire::nic {

struct Catch {
  TrapId id = 0;
  Trap trap;
  std::uint32_t time_outs = 0;  // The trap's count when it caught the operation.
  std::uint64_t allowance = 0;  // The bytes that the operation may move.
};

/// Applies the oldest matching trap to an operation on the memory of a process with `label`.
std::optional<Catch> catch_operation(const Directory& directory, const Request& request, std::uint32_t label);
bool catch_registration(const Directory& directory, std::uint32_t label);
std::optional<Catch> catch_look_up(const Directory& directory, const Gid& neighbour);

struct TrapState {
  bool armed = false;
  bool timed_out = false;
};
TrapState trap_state(const Directory& directory, const Catch& caught);

/// True if the slot's trap is in force. Disarms one whose owner has died.
bool still_armed(const Directory& directory, const Directory::Lock& state, TrapSlot& slot);
void disarm(const Directory::Lock& state, TrapSlot& slot);

bool wants_digests(const Directory& directory);

struct Links {
  std::bitset<max_devices> dead;
  std::bitset<max_devices> port_down;
  std::bitset<max_devices> dead_for_all;  // Whatever a process's label.
  Topology topology;

  /// Whether a look-up from `device` finds the neighbour. A link that is dead for only one label still answers for the
  /// others, as it would while their kernel remembered it.
  bool resolves(unsigned device, const Gid& neighbour) const;
};
Links links_for(const Directory& directory, std::uint32_t label);

}  // namespace objwire::nic
