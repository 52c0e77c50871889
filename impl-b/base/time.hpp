// The time of day, as text.
#pragma once

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <ctime>
#include <string>

namespace b {

using WallClock = std::chrono::system_clock;

/// In UTC. `format` is as for strftime.
inline std::string format_time(WallClock::time_point time, const char* format) {
  const std::time_t seconds = WallClock::to_time_t(time);
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, gmtime_r(&seconds, &parts))};
}

/// As S3's XML documents write it.
inline std::string iso_time(WallClock::time_point time) {
  const auto milliseconds = time.time_since_epoch() / std::chrono::milliseconds(1) % 1000;
  return fmt::format("{}.{:03}Z", format_time(time, "%Y-%m-%dT%H:%M:%S"), milliseconds);
}

}  // namespace b
