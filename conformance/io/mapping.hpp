#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "io/scratch_folder.hpp"
#include "io/wait.hpp"

namespace objwire::io {

std::uint64_t page_size();

/// Sparse, page-aligned memory.
class Mapping {
 public:
  explicit Mapping(std::uint64_t size);
  /// Backed by a new file, which another process can map too, by path(). The file is in memory, since a card cannot
  /// register the pages of a file on disk: it is in `folder` if that is in memory, and otherwise a memfd.
  Mapping(std::uint64_t size, const ScratchFolder& folder, const std::string& name);
  ~Mapping();
  Mapping(const Mapping&) = delete;

  char* data() const { return data_; }
  std::uint64_t size() const { return size_; }
  const std::string& path() const { return path_; }

  /// The st_dev and st_ino of the file that is mapped.
  std::array<std::uint64_t, 2> file_id() const;
  /// Of a file: makes sure that these bytes can be written, which in a full file system would raise SIGBUS.
  void reserve(std::uint64_t offset, std::uint64_t length);
  /// Of a file: gives the pages back. A card that has them pinned keeps the old ones.
  void discard(std::uint64_t offset, std::uint64_t length);

 private:
  void map(int flags);

  std::uint64_t size_;
  std::string path_;
  Fd file_;
  char* data_ = nullptr;
};

}  // namespace objwire::io
