// How to start, reach and address a server: what both the command line and a matrix file can say of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace objwire::vector {

struct Access {
  std::string ca_file;
  std::string profile;
  std::string addressing = "path";  // It is "path" or "virtual".
  std::string dialect;              // These two are empty for Core.
  std::string token_header;
  std::optional<std::uint64_t> max_size;

  // Only for a server that the suite launches.
  std::string setup;             // A command that prepares the server once it listens.
  std::string server_log;        // A file for what the server prints.
  bool own_credentials = false;  // It gets the caller's credentials, and not fresh ones.
};

}  // namespace objwire::vector
