// objwire matrix.
#include <fmt/core.h>

#include <filesystem>

#include "callers/command_adapter.hpp"
#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "io/process.hpp"
#include "report/report.hpp"
#include "steps/vector_file.hpp"
#include "vector/text_file.hpp"

namespace objwire::cli {
namespace {

// Those that were built beside this program.
vector::Implementations own_implementations() {
  const std::filesystem::path folder = std::filesystem::path(io::own_path()).parent_path();
  vector::Implementations own;
  for (const auto& [letter, serving] : {std::pair{"a", " --root {dir} --no-sync"}, {"b", ""}}) {
    const std::filesystem::path path = folder / fmt::format("objwire-{}", letter);
    if (!std::filesystem::exists(path)) continue;
    const std::string name = fmt::format("impl-{}", letter);
    const std::string program = "exec " + io::shell_quote(path.string());
    own.clients.push_back({name, program + " adapter"});
    own.servers.push_back({name, program + " serve --listen 127.0.0.1:{port}" + serving});
  }
  if (own.clients.empty())
    throw io::Error("no implementation is in " + folder.string() + ": name a file that lists some");
  return own;
}

}  // namespace

int matrix(Arguments& arguments) {
  const std::string file = arguments.words.empty() ? "" : arguments.words.front();
  const vector::Implementations implementations =
      arguments.words.empty() ? own_implementations() : vector::parse_implementations(file, vector::read_file(file));
  for (const vector::Implementation& client : implementations.clients) {
    try {
      run::check_commands(client.commands);
    } catch (const io::Error& error) {
      throw io::Error(fmt::format("{}: client \"{}\": {}", file, client.name, error.what()));
    }
  }
  run::Options& options = arguments.options;
  options.role = vector::Role::pair;
  for (const vector::Implementation& server : implementations.servers) {
    run::Options trial{.role = options.role, .endpoint = server.endpoint};
    choose_fabric(arguments.fabric, trial);
  }
  choose_fabric(arguments.fabric, options);
  if (const auto status = rerun_on_fabric(arguments)) return *status;

  io::catch_signals();
  const std::vector<vector::Vector> vectors = vector::load(options.vector_folders);
  Reports reports(arguments);
  options.known_failures = reports.known_failure_globs();
  if (arguments.max_time) io::interrupt_at(io::after(*arguments.max_time));
  run::Matrix result = [&] {
    report::Meter meter;
    const std::size_t pairs = implementations.clients.size() * implementations.servers.size();
    return run::run_matrix(
        options, implementations, vectors,
        [&](const run::CaseResult& one, std::size_t total) {
          meter.advance(total * pairs, one.verdict == run::Verdict::fail);
          return true;
        },
        reports.traces());
  }();
  return reports.publish(std::move(result), vectors);
}

}  // namespace objwire::cli
