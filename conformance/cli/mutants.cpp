// objwire mutants.
#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "report/report.hpp"
#include "steps/vector_file.hpp"

namespace objwire::cli {

int mutants(const Arguments& arguments) {
  if (const auto status = rerun_on_fabric(arguments)) return *status;
  io::catch_signals();
  OutputFile json(arguments.json);
  const std::vector<vector::Vector> vectors = vector::load({});
  run::Options options = arguments.options;
  choose_fabric(arguments.fabric, options);
  const std::vector<run::Trial> trials = [&] {
    report::Meter meter;
    return run::try_mutants(
        options, arguments.legal, arguments.save_traces, vectors,
        [&](const run::Trial& trial, std::size_t total) { meter.advance(total, !trial.as_expected); });
  }();
  const bool on_infiniband = arguments.nic && arguments.nic->link == nic::Link::infiniband;
  const bool whole = !arguments.legal && arguments.options.filters.empty() && !on_infiniband;
  fmt::print("{}", report::to_text(trials, whole));
  json.write(report::to_json(trials));
  return std::ranges::all_of(trials, &run::Trial::as_expected) && (!whole || run::coverage(trials).uncovered.empty())
             ? 0
             : 1;
}

}  // namespace objwire::cli
