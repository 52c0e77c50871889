#pragma once

#include <string>

#include "io/wait.hpp"

namespace objwire::cli {

/// A file that the user asked for. Without a path, its members do nothing.
class OutputFile {
 public:
  /// Checks at once that the file can be written, so that a bad path does not waste a run. It changes nothing yet.
  explicit OutputFile(std::string path);
  /// Replaces what the file holds. If the disk is full, the file keeps what it held.
  void write(const std::string& text);
  /// Adds to what write() wrote.
  void append(const std::string& text);

 private:
  std::string path_;
  io::Fd file_;
};

}  // namespace objwire::cli
