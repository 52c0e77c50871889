// What the user asks of a run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/verbs.hpp"
#include "vector/access.hpp"
#include "vector/commands.hpp"
#include "vector/vector.hpp"

namespace objwire::run {

enum class FabricKind { emulated, verbs, none };

struct Options {
  vector::Role role = vector::Role::server;
  std::string launch;
  std::string endpoint;
  std::string adapter;
  vector::Commands commands;  // These drive a client that has no adapter.
  std::string bucket;
  vector::Access access;
  FabricKind fabric = FabricKind::emulated;
  io::VerbsOptions verbs;

  std::vector<std::string> filters;
  std::vector<std::string> excludes;
  std::vector<std::string> known_failures;  // The rule ids, and globs of cases, that the user expects to fail.
  std::vector<std::string> vector_folders;
  std::vector<std::string> require;
  std::vector<std::string> declare;
  std::vector<vector::Form> forms;  // Empty for all that the peers offer.
  std::uint64_t seed = 1;
  unsigned jobs = 0;  // 0 for the role's default.
  double time_scale = 1;
  bool device_memory = false;  // The client's buffers are there, and not in host memory.
  bool slow = false;
  bool disruptive = false;
  bool reuse_adapters = false;           // One adapter serves many cases, where each would otherwise get a new one.
  std::vector<std::string> other_nodes;  // More endpoints of the same store.
  std::vector<std::string> allowed;      // What the run may do to a server that it has not launched.
  bool fail_fast = false;

  /// Whether the user has left out some cases that the peers could run.
  bool is_narrowed() const { return !filters.empty() || !excludes.empty() || !forms.empty(); }
};

}  // namespace objwire::run
