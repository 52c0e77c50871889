// The file that names the implementations for `objwire matrix`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "vector/access.hpp"
#include "vector/commands.hpp"

namespace objwire::vector {

struct Implementation {
  std::string name;
  std::string command;  // A client's adapter, or what launches a server.
  std::string endpoint;
  std::string bucket;
  Access access;
  Commands commands;  // These drive a client that has no adapter.
};

struct Implementations {
  std::vector<Implementation> clients;
  std::vector<Implementation> servers;
};

/// Throws BrokenVector, with the place of the mistake.
Implementations parse_implementations(std::string_view file, std::string_view text);

}  // namespace objwire::vector
