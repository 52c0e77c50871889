// What the kernel checks when it pins pages for a card. The NIC itself pins nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "control/fabric.hpp"

namespace objwire::nic {

/// Nothing if the range is not mapped with that access. Otherwise, the file that its first byte is mapped from. Throws
/// EFAULT for a mapping that the kernel would not pin (Linux, mm/gup.c, writable_file_mapping_allowed).
std::optional<FileId> check_pinnable(std::uintptr_t address, std::size_t length, bool writable);

bool is_writable(std::uintptr_t address, std::size_t length);

/// Pages that count against RLIMIT_MEMLOCK, if OBJWIRE_NIC_MEMLOCK is set. Pages that are pinned twice count twice.
class PinnedPages {
 public:
  PinnedPages() = default;
  /// Throws ENOMEM beyond the limit (Linux, core/umem.c, ib_umem_get).
  PinnedPages(std::uintptr_t address, std::uint64_t length);
  PinnedPages(PinnedPages&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  PinnedPages& operator=(PinnedPages other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~PinnedPages();

 private:
  std::uint64_t bytes_ = 0;
};

/// How many pages a range touches.
std::uint64_t pages_in(std::uintptr_t address, std::uint64_t length);

}  // namespace objwire::nic
