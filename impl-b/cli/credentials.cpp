#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <system_error>

#include "base/failure.hpp"
#include "base/ini.hpp"
#include "cli/commands.hpp"

namespace b {
namespace {

std::string variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value && *value ? value : otherwise;
}

/// Empty if there is no such file. One that cannot be read is an error if it is `needed`, and else a warning.
IniSection read_profile(const std::string& path, const std::string& section, bool needed) try {
  std::ifstream file(path);
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return {};
  std::string text(max_ini_bytes + 1, '\0');
  text.resize(file.read(text.data(), static_cast<std::streamsize>(text.size())).gcount());
  if (!file.is_open() || file.bad()) throw Failure(std::generic_category().message(errno));
  return read_ini_section(std::move(text), section);
} catch (const Failure& failure) {
  const std::string message = fmt::format("cannot read {}: {}", path, failure.what());
  if (needed) throw Failure(message);
  fmt::print(stderr, "objwire-b: warning: {}\n", message);
  return {};
}

}  // namespace

Credentials load_credentials(const std::string& profile) {
  Credentials found{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN")};
  const bool from_file = !profile.empty() || (found.access_key.empty() && found.secret_key.empty());
  const std::string name = profile.empty() ? variable("AWS_PROFILE", "default") : profile;
  const std::string folder = variable("HOME") + "/.aws/";
  IniSection settings = read_profile(variable("AWS_SHARED_CREDENTIALS_FILE", folder + "credentials"), name, from_file);
  settings.merge(read_profile(variable("AWS_CONFIG_FILE", folder + "config"),
                              name == "default" ? name : "profile " + name, from_file));
  settings.try_emplace("region", Credentials().region);

  if (from_file)
    found = {settings["aws_access_key_id"], settings["aws_secret_access_key"], settings["aws_session_token"]};
  found.region = variable("AWS_REGION", settings["region"]);
  if (found.access_key.empty() || found.secret_key.empty()) {
    if (!profile.empty()) throw Failure("no credentials: the profile '" + name + "' is missing, or lacks a key");
    throw Failure("no credentials: set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or add the profile '" + name +
                  "' to ~/.aws/credentials");
  }
  return found;
}

}  // namespace b
