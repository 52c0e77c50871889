// The commands of objwire-a. Their settings come from the command line, and their credentials from the environment.
#pragma once

#include "objwire/client.hpp"
#include "objwire/server.hpp"

namespace objwire::cli {

struct ServeOptions {
  ServerConfig server;
  DirectoryConfig store;
  std::vector<std::string> buckets;
  std::vector<std::string> allowed_addresses;
  std::string access_log;
};

struct CopyOptions {
  ClientConfig client;
  std::string url;
  std::string file;
  std::vector<std::string> headers;  ///< Each as "name: value".
  std::string checksum = "crc32c";
  std::string profile;
  std::string range;  ///< As in a Range header.
  std::optional<unsigned> max_attempts;
  std::optional<unsigned> parallel;
  bool recursive = false;
  bool verify = true;
  bool quiet = false;
  bool debug = false;
};

Result<void> serve(ServeOptions options);
/// Prints a line for each damaged file in the store, and fails if there is one.
Result<void> check(const std::string& root);
Result<void> get(const CopyOptions& options);
Result<void> put(const CopyOptions& options);
/// `base` has the settings that the suite does not give.
Result<void> adapter(ClientConfig base);

/// From names such as "hello"; "none" adds nothing.
Extensions extensions_from(const std::vector<std::string>& names);
/// Prints any error, and gives the exit status: 0; 1 for a failure; 2 for a wrong command; 130 if interrupted.
int finish(const Result<void>& result);

}  // namespace objwire::cli
