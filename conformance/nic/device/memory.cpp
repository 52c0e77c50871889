#include "device/memory.hpp"

#include <bit>

namespace objwire::nic {
namespace {

const char* refusal(const Region& region, const ibv_pd* domain, const ibv_sge& entry, std::uint32_t access) {
  if (region.pd != domain) return "the key belongs to another protection domain";
  if ((region.access & access) != access) return "the region does not permit this access";
  const std::uint64_t offset = entry.addr - region.iova;
  const bool inside = entry.addr >= region.iova && offset <= region.length && entry.length <= region.length - offset;
  return inside ? nullptr : "outside the region's bounds";
}

}  // namespace

bool Pieces::copy(const Extent& extent, bool to_memory) const {
  const auto on_host = [&](const Extent& part, std::span<const iovec> memory) {
    return to_memory ? part.copy_to(memory) : part.fill_from(memory);
  };
  if (!on_device) return on_host(extent, {list.data(), count});
  Extent part{extent.fd, extent.offset, 0};
  for (std::size_t index = 0; index < count; ++index) {
    part = {extent.fd, part.offset + part.length, list[index].iov_len};
    const auto address = reinterpret_cast<std::uintptr_t>(list[index].iov_base);
    const DeviceRange* device = devices[index];
    if (!(device != nullptr ? device->copy(part, address, to_memory) : on_host(part, {&list[index], 1}))) return false;
  }
  return true;
}

void Memory::add(Region& region, const Directory& directory) {
  std::uint32_t key = 0;
  const Directory::Lock state(directory);
  for (std::uint64_t back = 1; key == 0 && back <= std::min(state->keys_freed, freed_key_capacity); ++back) {
    FreedKey& freed = state->freed_keys[(state->keys_freed - back) % freed_key_capacity];
    if (freed.pool == region.pool) key = std::exchange(freed.key, 0);
  }
  const std::uint32_t mark = region.device ? device_key_mark : host_key_mark;
  while (key == 0 || regions_.contains(key)) key = (++state->last_key + 0x1000) << 8U | mark;
  region.lkey = region.rkey = key;
  regions_.emplace(key, &region);
}

bool Memory::remove(const Region& region) {
  const auto found = regions_.find(region.lkey);
  if (found == regions_.end() || found->second != &region) return false;
  regions_.erase(found);
  return true;
}

void Memory::free_key(const Region& region, const Directory& directory) {
  const Directory::Lock state(directory);
  state->freed_keys[state->keys_freed % freed_key_capacity] = {region.pool, region.rkey};
  publish();
  ++state->keys_freed;
}

const Region* Memory::find(std::uint32_t key) const {
  const auto found = regions_.find(key);
  return found == regions_.end() ? nullptr : found->second;
}

std::vector<Region*> Memory::regions_of(const ibv_context* context) const {
  std::vector<Region*> found;
  for (const auto& [key, region] : regions_) {
    if (region->context == context) found.push_back(region);
  }
  return found;
}

Pieces Memory::resolve(const ibv_pd* domain, std::span<const ibv_sge> scatter, std::uint64_t offset,
                       std::uint64_t length, std::uint32_t access) const {
  Pieces pieces;
  for (const ibv_sge& entry : scatter) {
    if (length == 0) break;
    if (offset >= entry.length) {
      offset -= entry.length;
      continue;
    }
    const auto found = regions_.find(entry.lkey);
    pieces.refusal =
        found == regions_.end() ? "no region has this key" : refusal(*found->second, domain, entry, access);
    if (pieces.refusal != nullptr) break;
    const Region& region = *found->second;
    const std::uint64_t part = std::min(length, entry.length - offset);
    char* start = region.device ? std::bit_cast<char*>(region.device->start) : static_cast<char*>(region.addr);
    pieces.on_device = pieces.on_device || region.device.has_value();
    pieces.devices[pieces.count] = region.device ? &*region.device : nullptr;
    pieces.list[pieces.count++] = {start + (entry.addr - region.iova) + offset, part};
    length -= part;
    offset = 0;
  }
  return pieces;
}

std::uint32_t Memory::access_of(std::span<const ibv_sge> scatter) const {
  std::uint32_t access = 0;
  for (const ibv_sge& entry : scatter) {
    const auto found = regions_.find(entry.lkey);
    if (found != regions_.end()) access |= found->second->access;
  }
  return access;
}

std::uint64_t total_length(std::span<const ibv_sge> scatter) {
  std::uint64_t total = 0;
  for (const ibv_sge& entry : scatter) total += entry.length;
  return total;
}

}  // namespace objwire::nic
