// What a vector needs from the lab and from the peers, which its steps declare.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "lab/s3_survey.hpp"
#include "vector/window.hpp"

namespace objwire::run {

struct LabNeed {
  enum class Kind { nic_controls, launched_server, other_node, core_dialect, any_device, device, ipv6_gid };
  Kind kind;
  unsigned device = 0;  // Which device the kinds `device` and `ipv6_gid` refer to.
};

struct Needs {
  std::vector<LabNeed> lab;            // The first that is not met is the reason for a skip.
  std::set<std::string> capabilities;  // They come from an adapter, or from --declare.
  std::set<S3Feature> s3_features;
  std::uint64_t largest_transfer = 0;  // The most that one token request may have to move.

  bool depends_on_form = false;  // Otherwise the vector runs once, on any fabric.
  bool ow1_token = false;        // It has a batch or a queue, which a text token cannot carry.
  bool sends_fence = false;
  bool gets = false;
  bool puts = false;
  bool shapes_buffer = false;  // It chooses the size, the place or the reuse of a buffer.
  bool key_with_nul = false;
  bool unranged_get = false;  // It has a GET that a client cannot replace with a ranged one.
  bool injects_faults = false;
  bool any_transport = false;  // The client may choose between DC and RC, whatever the form.

  // How it could disturb other cases through the server.
  unsigned most_copies = 1;         // The most copies of one step that run side by side.
  bool monopolizes_server = false;  // It restarts the server, or uses up one of its limits.
  bool breaks_transfer = false;

  void add_window(const vector::WindowSpec& window);
};

/// What the steps so far will have done, worked out without running them.
struct DryRun {
  const vector::Vector& vector;
  std::uint64_t size = 0;  // The size for a step that gives none.
  std::uint64_t object_size = 0;
  std::uint64_t largest_part = 0;
  std::map<std::string, std::set<std::uint64_t>> parts;  // The numbers that have been sent, by key.
  bool has_empty_object = false;
  bool has_get_without_range = false;
};

/// `size` is the case's, and affects only `largest_transfer`.
Needs needs_of(const vector::Vector& vector, std::uint64_t size = 0);

}  // namespace objwire::run
