// objwire judge.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "run/saved/perfetto.hpp"
#include "run/saved/reader.hpp"

namespace objwire::cli {

int judge_traces(const Arguments& arguments) {
  const saved::Reader reader(arguments.words.front(), arguments.options.slow);
  Reports reports(arguments);
  OutputFile output(arguments.perfetto);
  saved::PerfettoFile perfetto;
  const auto export_case = [&](const run::Pairing& pairing, const run::CaseResult& result, const trace::Trace& trace) {
    if (arguments.perfetto.empty()) return;
    const std::string pair = pairing.client.empty() ? "" : fmt::format("{}:{}:", pairing.client, pairing.server);
    perfetto.add(pair + result.id, trace, result.findings);
  };
  run::Matrix matrix = reader.judge_again(arguments.options.filters, export_case);
  if (!arguments.perfetto.empty() && perfetto.empty())
    throw io::Error("--perfetto has nothing to show, since none of the selected cases has a trace");
  output.write(perfetto.text());
  return reports.publish(std::move(matrix), reader.vectors());
}

}  // namespace objwire::cli
