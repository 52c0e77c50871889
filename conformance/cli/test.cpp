// objwire test-server, test-client and test-pair.
#include <fmt/format.h>

#include <algorithm>

#include "callers/command_adapter.hpp"
#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "io/socket.hpp"
#include "report/report.hpp"
#include "run/suite.hpp"
#include "steps/vector_file.hpp"
#include "vector/text_file.hpp"
#include "wire/text.hpp"

namespace objwire::cli {
namespace {

bool is_loopback(const std::string& host) {
  const auto gid = wire::parse_gid(host);
  return host == "localhost" || host == "::1" || (gid && wire::is_ipv4(*gid) && (*gid)[12] == 127);
}

void check_requirements(const run::Options& options, const std::vector<vector::Vector>& vectors) {
  std::set<std::string> known(std::begin(run::headline_operations), std::end(run::headline_operations));
  for (const vector::Vector& vector : vectors) {
    if (vector.role == options.role) known.insert(vector.group());
  }
  for (const std::string& name : options.require) {
    if (!known.contains(name))
      throw io::Error(
          fmt::format("--require cannot name \"{}\"{}", name, vector::suggestion(name, {known.begin(), known.end()})));
  }
}

}  // namespace

void choose_fabric(const std::string& name, run::Options& options) {
  if (name.empty() && !options.endpoint.empty() && !is_loopback(io::Address::parse_url(options.endpoint).host)) {
    throw io::Error(
        "a remote endpoint cannot reach the emulated NIC: give --fabric verbs for real devices, or --fabric none for "
        "HTTP alone");
  }
  if (name == "none") {
    if (options.role != vector::Role::server)
      throw io::Error("--fabric none is for test-server: a client needs a fabric");
    options.fabric = run::FabricKind::none;
  } else if (name == "verbs" || name.starts_with("verbs:")) {
    options.fabric = run::FabricKind::verbs;
    if (name == "verbs") return;
    for (const std::string_view device : wire::split(std::string_view(name).substr(6), ','))
      options.verbs.devices.emplace_back(device);
  } else if (!name.empty() && name != "emulated") {
    const auto near = vector::near_miss(name, {"emulated", "verbs", "none"});
    throw io::Error(fmt::format("--fabric cannot be \"{}\": expected emulated, verbs, verbs:DEVICE or none{}", name,
                                near ? vector::suggestion(name, {*near}) : ""));
  }
}

std::optional<int> prepare_peers(Arguments& arguments) {
  run::Options& options = arguments.options;
  if (options.role != vector::Role::client && options.launch.empty() && options.endpoint.empty()) {
    throw io::Error("name the server, with --launch 'COMMAND ... {port}' or --endpoint URL");
  }
  if (options.role != vector::Role::server && options.adapter.empty() && !options.commands.given())
    throw io::Error("name the client, with --get 'COMMAND' and --put 'COMMAND', or with --adapter 'COMMAND'");
  if (options.commands.given() && options.device_memory)
    throw io::Error("--memory device needs an --adapter, since the suite cannot choose the memory of a command");
  run::check_commands(options.commands);
  choose_fabric(arguments.fabric, options);
  return rerun_on_fabric(arguments);
}

int test(Arguments& arguments) {
  if (const auto status = prepare_peers(arguments)) return *status;
  run::Options& options = arguments.options;
  io::catch_signals();
  const std::vector<vector::Vector> vectors = vector::load(options.vector_folders);
  check_requirements(options, vectors);
  Reports reports(arguments);
  options.known_failures = reports.known_failure_globs();
  if (arguments.max_time) io::interrupt_at(io::after(*arguments.max_time));
  run::RunResult result = [&] {
    report::Meter meter;
    return run::run_suite(
        options, vectors,
        [&](const run::CaseResult& one, std::size_t total) {
          meter.advance(total, one.verdict == run::Verdict::fail);
          return true;
        },
        reports.traces());
  }();
  return reports.publish({{{"", "", std::move(result)}}}, vectors);
}

}  // namespace objwire::cli
