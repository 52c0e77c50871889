#include "bench/cpu.hpp"

#include <unistd.h>

#include "io/process.hpp"

namespace objwire::bench {

CpuMeter CpuMeter::of_this_process() {
  CpuMeter meter;
  meter.clocks_ = {CLOCK_PROCESS_CPUTIME_ID};
  return meter;
}

CpuMeter CpuMeter::of_group(pid_t group) {
  CpuMeter meter;
  for (const pid_t pid : io::all_processes()) {
    clockid_t clock = 0;
    if (getpgid(pid) == group && clock_getcpuclockid(pid, &clock) == 0) meter.clocks_.push_back(clock);
  }
  return meter;
}

double CpuMeter::read() {
  double sum = 0;
  for (const clockid_t clock : clocks_) {
    timespec time{};
    lost_ |= clock_gettime(clock, &time) != 0;
    sum += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  }
  return sum;
}

std::optional<double> CpuMeter::seconds() const {
  return clocks_.empty() || lost_ ? std::nullopt : std::optional(total_);
}

}  // namespace objwire::bench
