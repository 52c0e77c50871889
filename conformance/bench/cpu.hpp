// CPU time, user and system, of all the threads of some processes.
#pragma once

#include <sys/types.h>

#include <ctime>
#include <optional>
#include <vector>

namespace objwire::bench {

class CpuMeter {
 public:
  /// Watches no process.
  CpuMeter() = default;
  static CpuMeter of_this_process();
  /// Watches the processes that are now in a group.
  static CpuMeter of_group(pid_t group);

  void start() { total_ -= read(); }
  void stop() { total_ += read(); }
  /// The total time between each start and its stop. Nothing if there is no process to watch, or one has ended.
  std::optional<double> seconds() const;

 private:
  double read();

  std::vector<clockid_t> clocks_;
  double total_ = 0;
  bool lost_ = false;
};

}  // namespace objwire::bench
