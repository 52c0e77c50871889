#include "device/pinning.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <sstream>
#include <string>
#include <string_view>

#include "link/system.hpp"

namespace objwire::nic {
namespace {

constexpr std::uint64_t readable_flag = 1;
constexpr std::uint64_t writable_flag = 2;
constexpr std::uint64_t shared_flag = 8;

/// One mapping, in the layout of PROCMAP_QUERY's argument, which Linux has from 6.11 and older headers lack.
struct Mapping {
  std::uint64_t size = sizeof(Mapping);
  std::uint64_t query_flags = 0;
  std::uint64_t address = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t flags = 0;
  std::uint64_t page_size = 0;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  std::uint32_t device_major = 0;
  std::uint32_t device_minor = 0;
  std::uint64_t unused[3]{};

  dev_t device() const { return makedev(device_major, device_minor); }
};

std::atomic<std::uint64_t> pinned_bytes = 0;

std::uint64_t page_size() { return ::sysconf(_SC_PAGESIZE); }

/// Gives each line to `take` until that returns false. Returns false if the file cannot be read.
bool read_lines(const char* path, const std::function<bool(const char*)>& take) {
  std::FILE* file = std::fopen(path, "re");
  if (file == nullptr) return false;
  char* line = nullptr;
  std::size_t capacity = 0;
  while (::getline(&line, &capacity, file) > 0 && take(line)) continue;
  std::free(line);
  std::fclose(file);
  return true;
}

/// The mappings that overlap a range, in order. Nothing if /proc is missing.
std::optional<std::vector<Mapping>> mappings_in(std::uintptr_t address, std::uintptr_t end) {
  std::vector<Mapping> found;
  const Fd maps(::open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
  for (Mapping next{.address = address}; ::ioctl(maps.get(), _IOWR('f', 17, Mapping), &next) == 0;) {
    found.push_back(next);
    if (next.end >= end) return found;
    next = {.address = next.end};
  }
  if (errno == ENOENT) return found;
  found.clear();
  const bool listed = read_lines("/proc/self/maps", [&](const char* line) {
    Mapping next;
    std::string rights;
    char separator = 0;
    std::istringstream fields(line);
    fields >> std::hex >> next.start >> separator >> next.end >> rights >> next.offset >> next.device_major >>
        separator >> next.device_minor >> std::dec >> next.inode;
    if (!fields || rights.size() != 4) return true;
    next.flags = (rights[0] == 'r' ? readable_flag : 0) | (rights[1] == 'w' ? writable_flag : 0) |
                 (rights[3] == 's' ? shared_flag : 0);
    if (next.end > address && next.start < end) found.push_back(next);
    return next.end < end;
  });
  return listed ? std::optional(found) : std::nullopt;
}

/// Whether the file system writes its pages back to a disk or a server. Anonymous shared memory has no mount point.
bool writes_back(const Mapping& mapping) {
  static std::atomic<dev_t> last_in_memory = 0;
  if (mapping.device_major != 0) return true;
  if (mapping.device() == last_in_memory) return false;
  bool found = false;
  read_lines("/proc/self/mountinfo", [&](const char* line) {
    std::string mount, parent, device;
    std::istringstream(line) >> mount >> parent >> device;
    const char* type = std::strstr(line, " - ");
    if (device != "0:" + std::to_string(mapping.device_minor) || type == nullptr) return true;
    constexpr std::string_view in_memory[] = {" - tmpfs ", " - devtmpfs ", " - hugetlbfs ", " - ramfs ", " - rootfs "};
    found = std::ranges::none_of(in_memory, [&](auto name) { return std::string_view(type).starts_with(name); });
    return false;
  });
  if (!found) last_in_memory = mapping.device();
  return found;
}

/// Linux has MADV_POPULATE_READ from 5.14. It fails with EFAULT where a load would raise SIGBUS.
bool is_past_end_of_file(std::uintptr_t address) {
  constexpr int populate_read = 22;
  return ::madvise(std::bit_cast<void*>(address - address % page_size()), 1, populate_read) != 0 && errno == EFAULT;
}

}  // namespace

std::optional<FileId> check_pinnable(std::uintptr_t address, std::size_t length, bool writable) {
  const std::uintptr_t end = address + length;
  const auto mappings = mappings_in(address, end);
  if (!mappings) return FileId{};  // A bad address then fails the operation that uses it.
  for (const Mapping& mapping : *mappings) {
    if (mapping.start > address || (mapping.flags & (writable ? writable_flag : readable_flag)) == 0) break;
    address = std::min<std::uintptr_t>(mapping.end, end);
    if (mapping.inode == 0) continue;
    require(!writable || (mapping.flags & shared_flag) == 0 || !writes_back(mapping),
            "a shared mapping of a file on a disk cannot be registered for writing", EFAULT);
    require(!is_past_end_of_file(address - 1), "the mapping runs past the end of its file", EFAULT);
  }
  if (address < end) return std::nullopt;
  return FileId{mappings->front().device(), mappings->front().inode};
}

bool is_writable(std::uintptr_t address, std::size_t length) try {
  return check_pinnable(address, length, true).has_value();
} catch (const std::system_error&) {
  return false;
}

std::uint64_t pages_in(std::uintptr_t address, std::uint64_t length) {
  return length == 0 ? 0 : (address + length - 1) / page_size() - address / page_size() + 1;
}

PinnedPages::PinnedPages(std::uintptr_t address, std::uint64_t length) {
  const char* enforced = std::getenv("OBJWIRE_NIC_MEMLOCK");
  rlimit limit{};
  if (enforced == nullptr || *enforced == '\0' || ::getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  require(limit.rlim_cur != 0, "RLIMIT_MEMLOCK is 0", EPERM);
  const std::uint64_t wanted = pages_in(address, length) * page_size();
  if ((pinned_bytes += wanted) > limit.rlim_cur) {
    pinned_bytes -= wanted;
    refuse(ENOMEM, "the pinned memory would exceed RLIMIT_MEMLOCK");
  }
  bytes_ = wanted;
}

PinnedPages::~PinnedPages() { pinned_bytes -= bytes_; }

}  // namespace objwire::nic
