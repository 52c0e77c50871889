// A whole benchmark: docs/benchmark.md.
#pragma once

#include <functional>

#include "bench/report.hpp"
#include "bench/settings.hpp"
#include "lab/options.hpp"

namespace objwire::bench {

/// `show` gets the report's text, piece by piece. Throws io::Error if the benchmark cannot start.
Report run_benchmark(const run::Options& options, const Settings& settings,
                     const std::function<void(const std::string&)>& show);

}  // namespace objwire::bench
