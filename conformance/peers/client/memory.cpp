#include "peers/client/memory.hpp"

#include <unistd.h>

#include <algorithm>

#include "peers/random.hpp"

namespace objwire::peers {
namespace {

SharedRegion register_region(const Grant& grant, const std::shared_ptr<io::Device>& device) {
  const std::uint64_t iova = grant.choose_iova(grant.memory);
  return std::make_shared<SharedRegion::element_type>(
      io::Region(device, grant.memory.data(), grant.memory.size(), grant.access, iova));
}

const SharedRegion& region_on(StandingRegistration& standing, const std::shared_ptr<io::Device>& device) {
  SharedRegion& existing = standing.regions[device.get()];
  if (!existing || !*existing) existing = register_region({standing.memory, io::RemoteAccess::both}, device);
  return existing;
}

trace::Segment locate(std::span<char> memory, std::span<char> registered, const SharedRegion& region) {
  const trace::Segment whole = (*region)->segment();
  return {whole.address + (memory.data() - registered.data()), memory.size(), whole.rkey};
}

}  // namespace

std::uint64_t fresh_iova(std::span<const char> memory) {
  constexpr std::uint64_t step = 1 << 20;
  static std::atomic<std::uint64_t> next = (random_number() % step + 1) << 40;
  return next.fetch_add((memory.size() / step + 2) * step) +
         reinterpret_cast<std::uintptr_t>(memory.data()) % getpagesize();
}

void Memory::add_standing(std::span<char> memory, const std::shared_ptr<io::Device>& device) {
  const auto standing = std::make_shared<StandingRegistration>(memory);
  region_on(*standing, device);
  const std::lock_guard lock(mutex_);
  standing_.push_back(standing);
}

void Memory::end_standing(std::span<char> memory) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(standing_, [&](const auto& standing) { return standing->memory.data() == memory.data(); });
  if (found == standing_.end()) throw Failure{"no standing registration starts there"};
  if (found->use_count() > 1) throw Failure{"a transfer is using the registration"};
  standing_.erase(found);
}

Window Memory::open(const Call& call, std::span<char> memory, const std::shared_ptr<io::Device>& device) {
  const std::lock_guard lock(mutex_);
  for (const auto& standing : standing_) {
    if (memory.begin() < standing->memory.begin() || memory.end() > standing->memory.end()) continue;
    const SharedRegion& region = region_on(*standing, device);
    return {locate(memory, standing->memory, region), region, standing};
  }
  Grant grant{memory, call.is_get ? io::RemoteAccess::write : io::RemoteAccess::read};
  policy_.on_grant(call, grant);
  const SharedRegion region = register_region(grant, device);
  return {locate(memory, grant.memory, region), region};
}

void Memory::revoke(const Window& window) {
  const std::lock_guard lock(mutex_);
  window.region->reset();
}

void Memory::keep(const Window& window) {
  const std::lock_guard lock(mutex_);
  if (!window.standing) kept_.push_back(window.region);
}

bool Memory::is_revoked(const Window& window) {
  const std::lock_guard lock(mutex_);
  return !window.region->has_value();
}

}  // namespace objwire::peers
