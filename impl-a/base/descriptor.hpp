// File descriptors.
#pragma once

#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace objwire {

/// Owns a descriptor; a negative one is none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_;
};

/// The error for a failed file call, from errno. A full disk has the code kDiskFull.
Error file_error(std::string_view action);

/// Fills `to`; the end of the file is an error.
Result<void> read_at(int fd, std::uint64_t offset, MutableBytes to);
Result<void> write_all(int fd, Bytes bytes);

}  // namespace objwire
