// A process's registrations, and every check on them.
#pragma once

#include <span>
#include <unordered_map>

#include "device/objects.hpp"
#include "link/channel.hpp"
#include "link/directory.hpp"

namespace objwire::nic {

/// Part of a work request's memory, as the process addresses it; or the reason why it may not be touched.
struct Pieces {
  std::array<iovec, limits::scatter_entries> list;
  /// Each piece has an entry, which is null for host memory.
  std::array<const DeviceRange*, limits::scatter_entries> devices;
  std::size_t count = 0;
  bool on_device = false;  // Whether any piece is.
  const char* refusal = nullptr;

  // These fail if the memory is no longer there.
  bool fill_from(const Extent& extent) const { return copy(extent, true); }
  bool copy_to(const Extent& extent) const { return copy(extent, false); }

 private:
  bool copy(const Extent& extent, bool to_memory) const;
};

/// A key's last byte tells an initiator that the memory is a GPU's, so that it can ask for a lease.
constexpr std::uint32_t host_key_mark = 0x5a;
constexpr std::uint32_t device_key_mark = 0xd5;
constexpr bool is_device_key(std::uint32_t key) { return (key & 0xffU) == device_key_mark; }

class Memory {
 public:
  /// Gives the region its keys: the last ones freed in its pool, or else ones new to the fabric.
  void add(Region& region, const Directory& directory);
  /// Returns false for a region that came from a parent process.
  bool remove(const Region& region);
  /// Lets a later registration have the keys of a region that has been removed.
  static void free_key(const Region& region, const Directory& directory);
  const Region* find(std::uint32_t key) const;
  std::vector<Region*> regions_of(const ibv_context* context) const;

  /// Resolves `length` bytes from `offset` of a scatter list. Callers use the result before they unlock the node.
  Pieces resolve(const ibv_pd* domain, std::span<const ibv_sge> scatter, std::uint64_t offset, std::uint64_t length,
                 std::uint32_t access) const;
  /// The access flags that any region of a scatter list has.
  std::uint32_t access_of(std::span<const ibv_sge> scatter) const;

 private:
  std::unordered_map<std::uint32_t, Region*> regions_;
};

std::uint64_t total_length(std::span<const ibv_sge> scatter);

}  // namespace objwire::nic
