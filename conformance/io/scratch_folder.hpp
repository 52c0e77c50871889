#pragma once

#include <filesystem>
#include <optional>

#include "io/process.hpp"

namespace objwire::io {

/// A new private folder. It is removed with all that it holds, even if this process is killed.
class ScratchFolder {
 public:
  /// In /dev/shm if that has `room` bytes free, which in a container it often has not. Otherwise, and without `room`,
  /// it is among the temporary files.
  explicit ScratchFolder(std::optional<std::uint64_t> room = std::nullopt);
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  bool is_in_memory() const { return in_memory_; }

 private:
  const bool in_memory_;
  const std::filesystem::path path_;
  DeathWatch remover_;
};

}  // namespace objwire::io
