// What a program prints: read as it comes, so that only a bounded tail stays in memory.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "io/wait.hpp"

namespace objwire::io {

/// Gets all of the output, in order. Each piece ends with a line break, unless the line is very long or the last.
using OutputSink = std::function<void(std::string_view)>;

/// Thread-safe.
class OutputLog {
 public:
  /// `pipe` is the end to read.
  OutputLog(Fd pipe, OutputSink sink);
  ~OutputLog();

  /// The last few lines, each on a new line and indented, and safe to show in a terminal.
  std::string tail();

 private:
  /// Reads what the pipe holds now. Returns false once every writer has closed it.
  bool drain();

  const Fd pipe_;
  const OutputSink sink_;
  std::mutex mutex_;
  std::string tail_;
  std::string unfinished_line_;
  std::jthread reader_;
};

}  // namespace objwire::io
