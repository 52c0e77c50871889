// objwire bench.
#include "bench/bench.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "report/report.hpp"
#include "report/text.hpp"

namespace objwire::cli {

int benchmark(Arguments& arguments) {
  run::Options& options = arguments.options;
  if (options.launch.empty() && options.endpoint.empty())
    throw io::Error("name the server, with --launch 'COMMAND ... {port}' or --endpoint URL");
  choose_fabric(arguments.fabric, options);
  if (const auto status = rerun_on_fabric(arguments)) return *status;

  io::catch_signals();
  OutputFile json(arguments.json);
  OutputFile html(arguments.html);
  const bench::Report report = bench::run_benchmark(options, arguments.benchmark, [](const std::string& text) {
    fmt::print("{}", report::clean(text));
    std::fflush(stdout);
  });
  json.write(bench::to_json(report));
  html.write(report::to_html(report));
  return report.has(bench::Outcome::failed) ? 1 : report.has(bench::Outcome::declined) ? 3 : 0;
}

}  // namespace objwire::cli
