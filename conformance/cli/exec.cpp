// objwire exec and objwire env.
#include <fmt/core.h>
#include <sys/resource.h>

#include "cli/commands.hpp"
#include "cli/output_file.hpp"
#include "control/fabric.hpp"
#include "io/scratch_folder.hpp"
#include "io/supervisor.hpp"

namespace objwire::cli {
namespace {

// A fabric takes about a tenth of this. The rest is left to the programs that run on it.
constexpr std::uint64_t room_for_fabric = 256 << 20;

// Without options, the first process to use the fabric makes it, by its own OBJWIRE_NIC_DEVICES.
void apply_settings(const Arguments& arguments, const std::filesystem::path& folder) {
  if (arguments.nic) const nic::Fabric made(folder, *arguments.nic);
}

void enforce_memlock(std::uint64_t bytes, io::Environment& environment) {
  const rlimit limit{bytes, bytes};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0)
    io::fail("cannot raise the hard limit on locked memory to that of --memlock");
  environment["OBJWIRE_NIC_MEMLOCK"] = "1";
}

// Libraries such as UCX and libfabric go on without a word when they cannot use a device.
void report_unused_devices(const nic::Fabric::Counters& before, const nic::Fabric::Counters& after) {
  if (after.devices_opened > before.devices_opened) return;
  fmt::print(stderr, "objwire: {}\n",
             after.devices_listed > before.devices_listed
                 ? "the command listed the emulated devices, but opened none. If it should have opened one, turn on "
                   "its own logging, "
                   "and set OBJWIRE_NIC_DEBUG=1."
                 : "the command did not use the emulated NIC. A program misses it if it is linked statically, loads "
                   "libibverbs by an absolute path, clears its environment, or cannot load its own RDMA module.");
}

}  // namespace

std::optional<int> rerun_on_fabric(const Arguments& arguments) {
  if (arguments.options.fabric != run::FabricKind::emulated) {
    if (arguments.nic) throw io::Error("the options of the emulated NIC, such as --link, need --fabric emulated");
    return std::nullopt;
  }
  if (const char* joined = io::variable("OBJWIRE_FABRIC")) {
    apply_settings(arguments, joined);
    return std::nullopt;
  }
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
  io::Environment environment = io::fabric_environment(folder);
  apply_settings(arguments, folder);
  if (arguments.memlock) enforce_memlock(*arguments.memlock, environment);

  std::optional<nic::Fabric> fabric;
  if (nic::Fabric::exists(folder) || !arguments.log.empty() || !arguments.dead_links.empty()) fabric.emplace(folder);
  for (const unsigned device : arguments.dead_links) fabric->set_link(device, false, std::nullopt, true);
  const nic::Fabric::Counters before = fabric ? fabric->counters() : nic::Fabric::Counters{};
  std::uint64_t cursor = fabric ? fabric->stamp() : 0;
  log.write("");
  const auto copy_log = [&] {
    const nic::Fabric::Batch batch = fabric->read(cursor, io::Milliseconds(0));
    std::string text = batch.lost > 0 ? fmt::format("{} events were lost\n", batch.lost) : "";
    for (const nic::Event& event : batch.events) text += nic::describe(event) + "\n";
    log.append(text);
  };
  const int status = arguments.log.empty() ? io::supervise(arguments.words, environment)
                                           : io::supervise(arguments.words, environment, copy_log);
  if (!arguments.log.empty()) copy_log();

  if (!fabric && nic::Fabric::exists(folder)) fabric.emplace(folder);
  const nic::Fabric::Counters after = fabric ? fabric->counters() : nic::Fabric::Counters{};
  report_unused_devices(before, after);
  counters.write(fmt::format("{{\"operations\":{},\"bytes_written\":{},\"bytes_read\":{},\"port_queries\":{}}}\n",
                             after.operations - before.operations, after.bytes_written - before.bytes_written,
                             after.bytes_read - before.bytes_read, after.port_queries - before.port_queries));
  return status;
}

int env(const Arguments& arguments) {
  apply_settings(arguments, arguments.words.front());
  for (const auto& [name, value] : io::fabric_environment(arguments.words.front())) {
    fmt::print("export {}={}\n", name, io::shell_quote(value));
  }
  return 0;
}

}  // namespace objwire::cli
