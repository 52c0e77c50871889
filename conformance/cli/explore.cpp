// objwire explore.
#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "io/process.hpp"

namespace objwire::cli {

int explore_peers(Arguments& arguments) {
  run::Options& options = arguments.options;
  const bool has_server = !options.launch.empty() || !options.endpoint.empty();
  const bool has_client = !options.adapter.empty() || options.commands.given();
  if (!has_server && !has_client)
    throw io::Error("name a server with --launch or --endpoint, a client with --adapter or --get and --put, or both");
  options.role = !has_client ? vector::Role::server : has_server ? vector::Role::pair : vector::Role::client;
  if (const auto status = prepare_peers(arguments)) return *status;

  io::catch_signals();
  Reports reports(arguments);
  options.known_failures = reports.known_failure_globs();
  if (arguments.max_time) io::interrupt_at(io::after(*arguments.max_time));
  std::list<vector::Vector> vectors;
  run::RunResult result = explore::explore(options, arguments.exploration, vectors);
  return reports.publish({{{"", "", std::move(result)}}}, {vectors.begin(), vectors.end()});
}

}  // namespace objwire::cli
