// A client's devices. It stays on one until that fails: spec/multipath.md. Thread-safe.
#pragma once

#include <mutex>

#include "io/verbs.hpp"

namespace objwire::peers {

struct Path {
  std::shared_ptr<io::Device> device;
  io::Family family = io::Family::ipv4;
  std::optional<io::DcTarget> target;
};

class Paths {
 public:
  explicit Paths(const std::vector<std::shared_ptr<io::Device>>& devices);

  std::size_t size() const { return paths_.size(); }
  /// Null if no link is up.
  Path* choose();
  /// Makes the path's DC target on first use.
  wire::QueuePairAddress dc_address(Path& path);
  void note_failure(const Path& path);
  /// Makes choose() try this path first.
  void prefer(std::size_t index);

 private:
  std::mutex mutex_;
  std::vector<Path> paths_;
  std::size_t current_ = 0;
};

}  // namespace objwire::peers
