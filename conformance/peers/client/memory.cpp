#include "peers/client/memory.hpp"

#include <unistd.h>

#include <algorithm>

#include "peers/random.hpp"

namespace objwire::peers {
namespace {

Pin pin(const Grant& grant, const std::shared_ptr<io::Device>& device) {
  const std::uint64_t iova = grant.choose_iova(grant.memory);
  return std::make_shared<Pin::element_type>(
      io::Region(device, grant.memory.data(), grant.memory.size(), grant.access, iova));
}

const Pin& pin_on(Standing& standing, const std::shared_ptr<io::Device>& device) {
  Pin& existing = standing.pins[device.get()];
  if (!existing || !*existing) existing = pin({standing.memory, io::RemoteAccess::both}, device);
  return existing;
}

trace::Segment locate(std::span<char> memory, std::span<char> registered, const Pin& pinned) {
  const trace::Segment whole = (*pinned)->segment();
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
  const auto standing = std::make_shared<Standing>(memory);
  pin_on(*standing, device);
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
    const Pin& pinned = pin_on(*standing, device);
    return {locate(memory, standing->memory, pinned), pinned, standing};
  }
  Grant grant{memory, call.is_get ? io::RemoteAccess::write : io::RemoteAccess::read};
  policy_.on_grant(call, grant);
  const Pin pinned = pin(grant, device);
  return {locate(memory, grant.memory, pinned), pinned};
}

void Memory::revoke(const Window& window) {
  const std::lock_guard lock(mutex_);
  window.pin->reset();
}

void Memory::keep(const Window& window) {
  const std::lock_guard lock(mutex_);
  if (!window.standing) kept_.push_back(window.pin);
}

bool Memory::is_revoked(const Window& window) {
  const std::lock_guard lock(mutex_);
  return !window.pin->has_value();
}

}  // namespace objwire::peers
