#include "peers/client/paths.hpp"

namespace objwire::peers {

Paths::Paths(const std::vector<std::shared_ptr<io::Device>>& devices) {
  for (const auto& device : devices) {
    const io::Family family = device->address(io::Family::ipv4) ? io::Family::ipv4 : io::Family::ipv6;
    if (device->address(family)) paths_.push_back({device, family});
  }
}

Path* Paths::choose() {
  const std::lock_guard lock(mutex_);
  for (std::size_t tried = 0; tried < paths_.size(); ++tried, current_ = (current_ + 1) % paths_.size()) {
    if (paths_[current_].device->link_is_up()) return &paths_[current_];
  }
  return nullptr;
}

wire::QueuePairAddress Paths::dc_address(Path& path) {
  const std::lock_guard lock(mutex_);
  if (!path.target) path.target.emplace(path.device, path.family);
  return path.target->address();
}

void Paths::note_failure(const Path& path) {
  const std::lock_guard lock(mutex_);
  if (&path == &paths_[current_]) current_ = (current_ + 1) % paths_.size();
}

void Paths::prefer(std::size_t index) {
  const std::lock_guard lock(mutex_);
  if (index < paths_.size()) current_ = index;
}

}  // namespace objwire::peers
