// Where the get command writes to.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/descriptor.hpp"

namespace b {

/// A regular file is replaced only by commit(). Anything else is written in place: a device, a named pipe, or a
/// descriptor that the process was given, such as "-", /dev/stdout or /dev/fd/3.
class Output {
 public:
  explicit Output(const std::string& path);
  Output(const Output&) = delete;
  /// Removes a partial file.
  ~Output();

  const Descriptor& file() const { return *file_; }
  void commit();

 private:
  std::optional<Descriptor> file_;
  std::filesystem::path target_;
  std::filesystem::path partial_;  // Empty if the output is written in place.
};

}  // namespace b
