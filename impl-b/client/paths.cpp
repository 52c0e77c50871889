#include "client/paths.hpp"

namespace b {
namespace {

/// Queue pairs and completion queues are locked memory too, and some have yet to be made.
constexpr size_t spare_bytes = 256 << 10;

bool can_register(const Path& path, std::span<char> memory) try {
  const verbs::Region trial(path.device(), memory, verbs::Access::local);
  const verbs::Region spare(path.device(), memory.first(std::min(memory.size(), spare_bytes)), verbs::Access::local);
  return true;
} catch (const verbs::Error&) {
  return false;
}

}  // namespace

std::shared_ptr<const verbs::Responder> Path::dc_target() const {
  const std::lock_guard lock(mutex_);
  const auto port = device_->port();
  if (!port->usable()) return nullptr;
  if (port != port_ && !(dc_target_ && dc_target_->fits(*port))) {
    try {
      dc_target_ = verbs::Responder::dc_target(*device_, *port);
    } catch (const verbs::Error&) {
      return nullptr;  // RC and the other devices may still work. The next call tries again.
    }
  }
  port_ = port;
  return dc_target_;
}

Paths open_paths(const verbs::Settings& settings) {
  Paths paths;
  for (auto& device : verbs::open_devices(settings)) paths.emplace_back(std::move(device));
  return paths;
}

std::optional<size_t> registration_limit(const Paths& paths, std::span<char> memory, size_t least) {
  if (paths.empty() || memory.size() <= least || can_register(paths.front(), memory)) return std::nullopt;
  for (size_t size = memory.size(); size > least;) {
    size = std::max(size / 2, least);
    if (can_register(paths.front(), memory.first(size))) return size;
  }
  return std::nullopt;
}

}  // namespace b
