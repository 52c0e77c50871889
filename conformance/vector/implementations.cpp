#include "vector/implementations.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bindings/dialects.hpp"
#include "vector/reader.hpp"

namespace objwire::vector {
namespace {

std::vector<Implementation> read_side(Reader& file, const std::string& side) {
  std::vector<Implementation> found;
  for (Reader& reader : file.objects(side)) {
    Implementation one;
    reader.read("name", one.name);
    reader.read(side == "clients" ? "adapter" : "launch", one.command);
    if (side == "servers") {
      reader.read("endpoint", one.endpoint);
      reader.read("bucket", one.bucket);
      reader.read("ca-file", one.access.ca_file);
      reader.read("profile", one.access.profile);
      reader.choose("addressing", one.access.addressing, {"path", "virtual"});
      reader.read("dialect", one.access.dialect);
      reader.read("token-header", one.access.token_header);
      reader.read("max-size", one.access.max_size);
      reader.read("setup", one.access.setup);
      reader.read("server-log", one.access.server_log);
      reader.read("own-credentials", one.access.own_credentials);
    } else {
      reader.read("get", one.commands.get);
      reader.read("put", one.commands.put);
      reader.read("command-timeout", one.commands.timeout);
    }
    reader.finish();
    if (side == "servers" && one.command.empty() == one.endpoint.empty())
      reader.fail("give either \"launch\" or \"endpoint\"");
    if (side == "clients" && one.command.empty() != one.commands.given())
      reader.fail("give either \"adapter\", or \"get\" and \"put\"");
    if (one.commands.timeout == 0 || one.commands.timeout > Commands::longest_timeout) {
      reader.fail("\"command-timeout\" must be 1 to " + std::to_string(Commands::longest_timeout) + " seconds",
                  "command-timeout");
    }
    if (!wire::select_binding(one.access.dialect, ""))
      reader.fail(fmt::format("\"dialect\" must be one of {}", fmt::join(wire::dialect_names(), ", ")));
    if (one.name.empty() || std::ranges::count(found, one.name, &Implementation::name) > 0) {
      reader.fail("it needs a \"name\" of its own");
    }
    found.push_back(one);
  }
  return found;
}

}  // namespace

Implementations parse_implementations(std::string_view file, std::string_view text) {
  const Document document(file, text);
  Reader reader = document.object();
  Implementations all{read_side(reader, "clients"), read_side(reader, "servers")};
  reader.finish();
  if (all.clients.empty() || all.servers.empty())
    reader.fail("it needs at least one of \"clients\" and one of \"servers\"");
  return all;
}

}  // namespace objwire::vector
