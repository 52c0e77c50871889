// A client's RDMA devices: spec/multipath.md.
#pragma once

#include <deque>

#include "verbs/responder.hpp"

namespace b {

/// Thread-safe.
class Path {
 public:
  explicit Path(std::unique_ptr<verbs::Device> device) : device_(std::move(device)) {}

  const verbs::Device& device() const { return *device_; }
  /// The DC target for the port's present address and MTU. Null if the port is down, or the device has no DC.
  std::shared_ptr<const verbs::Responder> dc_target() const;

 private:
  std::unique_ptr<verbs::Device> device_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const verbs::Port> port_;  // As it was when the target was last checked.
  mutable std::shared_ptr<const verbs::Responder> dc_target_;
};

/// Shared by every client of a process, which it outlives. Empty with no RDMA device.
using Paths = std::deque<Path>;

Paths open_paths(const verbs::Settings& settings);

/// Finds the size of piece that the limit on locked memory allows, by registering `memory`, then half of it, and so on
/// down to `least` bytes. Gives none if there is no need to split `memory`, or if splitting does not help.
std::optional<size_t> registration_limit(const Paths& paths, std::span<char> memory, size_t least);

}  // namespace b
