// Timings, and what may be said of them.
#pragma once

#include <optional>
#include <vector>

#include "io/wait.hpp"

namespace objwire::bench {

/// The fewest samples for which a median is reported.
inline constexpr std::size_t least_samples = 10;

/// The nearest-rank percentile, in thousandths. Nothing unless at least five samples lie beyond it.
std::optional<double> percentile(std::vector<double> samples, unsigned thousandths);

inline double seconds_since(io::Clock::time_point start) {
  return std::chrono::duration<double>(io::Clock::now() - start).count();
}

}  // namespace objwire::bench
