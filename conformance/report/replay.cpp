#include <fmt/format.h>

#include "io/process.hpp"
#include "report/report.hpp"
#include "run/saved/secrets.hpp"

namespace objwire::report {

using saved::shown_command;

std::string fabric_name(const run::Options& options) {
  if (options.fabric != run::FabricKind::verbs) return options.fabric == run::FabricKind::none ? "none" : "emulated";
  return options.verbs.devices.empty() ? "verbs" : fmt::format("verbs:{}", fmt::join(options.verbs.devices, ","));
}

std::string memory_name(const run::RunResult& run) {
  if (!run.options.device_memory) return "";
  return run.device.empty() ? "device" : fmt::format("device ({})", run.device);
}

std::string replay_command(const run::RunResult& run, const std::string& program, const std::string& case_id) {
  if (run.watched || (run.explored && run.options.vector_folders.empty())) return "";
  const run::Options& options = run.options;
  const run::Options usual;
  std::string command = fmt::format("{} test-{}", io::shell_quote(program), name(options.role));
  const auto text = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) command += fmt::format(" {} {}", flag, io::shell_quote(value));
  };
  const auto number = [&](std::string_view flag, auto value, auto otherwise) {
    if (value != otherwise) command += fmt::format(" {} {}", flag, value);
  };
  text("--adapter", shown_command(options.adapter));
  text("--get", shown_command(options.commands.get));
  text("--put", shown_command(options.commands.put));
  number("--command-timeout", options.commands.timeout, usual.commands.timeout);
  text("--memory", options.device_memory ? "device" : "");
  text("--launch", shown_command(options.launch));
  text("--setup", shown_command(options.access.setup));
  if (options.access.own_credentials) command += " --own-credentials";
  text("--endpoint", options.endpoint);
  for (const std::string& node : options.other_nodes) text("--endpoint", node);
  for (const std::string& permission : options.allowed) text("--allow", permission);
  text("--bucket", options.bucket);
  text("--ca-file", options.access.ca_file);
  text("--profile", options.access.profile);
  text("--dialect", options.access.dialect);
  text("--token-header", options.access.token_header);
  number("--addressing", options.access.addressing, usual.access.addressing);
  if (options.fabric != usual.fabric) text("--fabric", fabric_name(options));
  for (const std::string& folder : options.vector_folders) text("--vectors", folder);
  for (const std::string& declared : options.declare) text("--declare", declared);
  number("--rdma-port", options.verbs.port, usual.verbs.port);
  number("--gid-index", options.verbs.gid_index.value_or(-1), -1);
  number("--dc-key", options.verbs.dc_key, usual.verbs.dc_key);
  number("--traffic-class", options.verbs.traffic_class, usual.verbs.traffic_class);
  number("--sl", options.verbs.service_level, usual.verbs.service_level);
  number("--time-scale", options.time_scale, usual.time_scale);
  command += fmt::format("{}{} --seed {}", options.slow ? " --slow" : "", options.disruptive ? " --disruptive" : "",
                         options.seed);
  text("--filter", case_id);
  return command;
}

}  // namespace objwire::report
