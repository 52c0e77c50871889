// objwire exec and objwire env.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "control/fabric.hpp"
#include "io/scratch_folder.hpp"
#include "io/supervisor.hpp"

namespace objwire::cli {
namespace {

// A fabric takes about a tenth of this. The rest is left to the programs that run on it.
constexpr std::uint64_t room_for_fabric = 256 << 20;

}  // namespace

std::optional<int> rerun_on_fabric(const Arguments& arguments) {
  if (io::variable("OBJWIRE_FABRIC") != nullptr) return std::nullopt;
  const io::ScratchFolder folder(room_for_fabric);
  std::vector<std::string> command = arguments.all;
  command.front() = io::own_path();
  return io::supervise(command, io::fabric_environment(folder.path()));
}

int exec(const Arguments& arguments) {
  OutputFile log(arguments.log);
  OutputFile counters(arguments.counters);
  std::optional<io::ScratchFolder> own;
  const char* joined = io::variable("OBJWIRE_FABRIC");
  const std::filesystem::path folder = joined != nullptr ? joined : own.emplace(room_for_fabric).path();
  const io::Environment environment = io::fabric_environment(folder);
  if (arguments.log.empty() && arguments.counters.empty()) return io::supervise(arguments.words, environment);

  nic::Fabric fabric(folder);
  const nic::Fabric::Counters before = fabric.counters();
  std::uint64_t cursor = fabric.stamp();
  log.write("");
  const auto copy_log = [&] {
    if (arguments.log.empty()) return;
    const nic::Fabric::Batch batch = fabric.read(cursor, io::Milliseconds(0));
    std::string text = batch.lost > 0 ? fmt::format("{} events were lost\n", batch.lost) : "";
    for (const nic::Event& event : batch.events) text += nic::describe(event) + "\n";
    log.append(text);
  };
  const int status = io::supervise(arguments.words, environment, copy_log);
  copy_log();
  const nic::Fabric::Counters after = fabric.counters();
  counters.write(fmt::format("{{\"operations\":{},\"bytes_written\":{},\"bytes_read\":{}}}\n",
                             after.operations - before.operations, after.bytes_written - before.bytes_written,
                             after.bytes_read - before.bytes_read));
  return status;
}

int env(const Arguments& arguments) {
  for (const auto& [name, value] : io::fabric_environment(arguments.words.front())) {
    fmt::print("export {}={}\n", name, io::shell_quote(value));
  }
  return 0;
}

}  // namespace objwire::cli
