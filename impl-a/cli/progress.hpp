// Everything that `get` and `put` write to standard error while they run.
#pragma once

#include <mutex>
#include <string>

#include "base/deadline.hpp"

namespace objwire::cli {

/// On a terminal, one bar that is redrawn. Otherwise a line for each tenth. Safe to use from many threads.
class Progress {
 public:
  explicit Progress(bool shown);
  Progress(const Progress&) = delete;
  ~Progress() { clear(); }

  void add(std::uint64_t done, std::uint64_t total);
  /// Prints a line above the bar.
  void print(const std::string& line);
  void clear();

 private:
  const bool shown_;
  const bool terminal_;
  std::mutex mutex_;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t percent_ = 0;
  bool drawn_ = false;
  Clock::time_point next_;
};

}  // namespace objwire::cli
