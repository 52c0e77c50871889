// objwire doctor.
#include "run/doctor.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "report/report.hpp"
#include "report/text.hpp"
#include "run/card_facts.hpp"

namespace objwire::cli {

int doctor(Arguments& arguments) {
  run::Options& options = arguments.options;
  choose_fabric(arguments.fabric, options);
  if (const auto status = rerun_on_fabric(arguments)) return *status;

  io::catch_signals();
  if (!arguments.facts.empty() && options.fabric == run::FabricKind::none)
    throw io::Error("--facts needs a device, which --fabric none does not have");
  OutputFile facts(arguments.facts);
  unsigned faults = 0;
  run::examine(options, [&](const run::Checkup& checkup) {
    static constexpr std::string_view words[] = {"ok", "note", "FIX"};
    faults += checkup.state == run::Checkup::State::fix ? 1 : 0;
    fmt::print("{:<5}{:<12} {}\n", words[static_cast<int>(checkup.state)], checkup.subject,
               report::wrap(report::clean(checkup.text), 18));
    std::fflush(stdout);
  });
  if (!arguments.facts.empty()) {
    facts.write(run::measure_cards(options));
    fmt::print("Wrote the devices' facts to {}. It names no address and no host.\n", report::clean(arguments.facts));
  }
  fmt::print("{}\n", faults == 0 ? "Nothing to fix." : fmt::format("{} to fix.", faults));
  return faults == 0 ? 0 : 1;
}

}  // namespace objwire::cli
