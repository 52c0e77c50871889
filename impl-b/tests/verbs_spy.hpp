// Records what the code asks of libibverbs, and makes a port seem to change. The linker's --wrap puts it in between.
#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <map>
#include <vector>

namespace b {

/// At most one exists at a time, and without one every call passes unchanged. A test uses its fields only while no
/// request is running.
struct VerbsSpy {
  VerbsSpy();
  ~VerbsSpy();

  /// From now on the device's port is reported as `edit` leaves it. The device raises `event`.
  void change_port(ibv_context* context, ibv_event_type event, std::function<void(ibv_port_attr&)> edit);

  struct Registration {
    uintptr_t pointer;
    size_t length;
    uint64_t address;
    unsigned access;
  };
  std::vector<Registration> registrations;
  std::vector<int> vectors;  ///< Of the completion queues that have a channel.
  std::vector<ibv_ah_attr> handles;
  std::vector<int> mtus;
  std::vector<int> dc_read_depths;

  bool hide_ipv4 = false;
  /// Called before each move of an RC queue pair to RTR. Any result but 0 is the error with which the move fails.
  std::function<int(const ibv_qp_attr&)> before_rc_rtr;
  std::map<ibv_context*, ibv_event_type> events;
  std::map<ibv_context*, std::function<void(ibv_port_attr&)>> edits;
};

}  // namespace b
