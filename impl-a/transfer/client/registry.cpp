#include "transfer/client/registry.hpp"

#include <algorithm>

#include "memory/access.hpp"

namespace objwire::client {

bool revoke(rdma::Grant& grant, Path& path) {
  if (grant.revoke()) return true;
  path.retire();
  return false;
}

Standing::~Standing() {
  for (auto& [use, grant] : grants_) {
    if (grant) revoke(*grant, *use.first);
  }
}

Result<std::shared_ptr<rdma::Grant>> Standing::grant(Path& path, Direction direction) {
  const std::lock_guard lock(mutex_);
  // A card pins the pages once for each registration, so the one that was made in advance goes if it is not wanted.
  if (const auto spare = std::exchange(spare_, std::nullopt); spare && *spare != Use{&path, direction}) {
    revoke(*grants_.extract(*spare).mapped(), *spare->first);
  }
  auto& current = grants_[{&path, direction}];
  if (!current || current->revoked()) current = TRY(rdma::Grant::create(path.device, buffer, direction));
  return current;
}

Result<void> Standing::prepare(Path& path) {
  // Read-only memory can still be the source of PUTs.
  const Direction direction = grant(path, Direction::get) ? Direction::get : Direction::put;
  TRY(grant(path, direction));
  spare_ = Use{&path, direction};
  return {};
}

Result<void> Registry::add(const Buffer& buffer, const Paths& paths) {
  TRY(memory::validate(buffer));
  if (buffer.size == 0) return fail(ErrorKind::invalid_argument, "an empty buffer cannot be registered");
  auto standing = std::make_shared<Standing>(buffer);
  if (const auto usable = paths.usable()) TRY(standing->prepare(*usable->front()));
  const std::lock_guard lock(mutex_);
  standings_.push_back(std::move(standing));
  return {};
}

Result<void> Registry::remove(const Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(standings_, [&](const auto& standing) {
    return standing->buffer.data == buffer.data && standing->buffer.size == buffer.size;
  });
  if (found == standings_.end()) return fail(ErrorKind::invalid_argument, "that buffer is not registered");
  if (found->use_count() > 1) return fail(ErrorKind::busy, "a call is using the registration");
  standings_.erase(found);
  return {};
}

std::shared_ptr<Standing> Registry::find(const Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      standings_, [&](const auto& standing) { return memory::contains(standing->buffer, buffer); });
  return found == standings_.end() ? nullptr : *found;
}

}  // namespace objwire::client
