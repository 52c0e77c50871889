#include "io/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace objwire::io {

std::uint64_t page_size() { return sysconf(_SC_PAGESIZE); }

Mapping::Mapping(std::uint64_t size) : size_(size) { map(MAP_PRIVATE | MAP_ANONYMOUS); }

Mapping::Mapping(std::uint64_t size, const ScratchFolder& folder, const std::string& name) : size_(size) {
  if (folder.is_in_memory()) {
    path_ = folder.path() / name;
    file_ = Fd(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  } else {
    file_ = Fd(memfd_create(name.c_str(), MFD_CLOEXEC));
    path_ = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_.get());
  }
  if (file_.get() < 0 || ftruncate(file_.get(), static_cast<off_t>(size)) != 0) fail("cannot make " + path_);
  map(MAP_SHARED);
}

Mapping::~Mapping() {
  munmap(data_, size_);
  if (!path_.empty()) unlink(path_.c_str());
}

void Mapping::map(int flags) {
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file_.get(), 0);
  if (memory == MAP_FAILED) fail("cannot map " + std::to_string(size_) + " bytes");
  data_ = static_cast<char*>(memory);
}

std::array<std::uint64_t, 2> Mapping::file_id() const {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) fail("cannot examine " + path_);
  return {status.st_dev, status.st_ino};
}

void Mapping::reserve(std::uint64_t offset, std::uint64_t length) {
  if (fallocate(file_.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(length)) != 0 && errno == ENOSPC) {
    fail("cannot make room for a buffer in " + path_);
  }
}

void Mapping::discard(std::uint64_t offset, std::uint64_t length) {
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(length));
}

}  // namespace objwire::io
