// Where the put command reads from.
#pragma once

#include "base/digest.hpp"
#include "cli/descriptor.hpp"

namespace b {

/// A regular file, or standard input. Of a regular file, it gives bytes that the file held at one time, or throws.
class Input {
 public:
  /// "-" is standard input.
  explicit Input(const std::string& path);

  /// What the file system says, and 0 for a pipe. A file in /proc or /sys has another length than it says.
  uint64_t stated_size() const { return stated_size_; }
  /// Fills `into`, unless the input ends first. `last` says that it should end there.
  std::span<char> read(std::span<char> into, bool last);

 private:
  void check_status() const;
  void check_contents();
  [[noreturn]] void throw_changed() const;

  Descriptor file_;
  struct stat opened_;
  off_t start_ = 0;
  uint64_t stated_size_ = 0;
  uint64_t given_ = 0;
  Digest crc_{"crc32c"};
};

}  // namespace b
