#include "profile/profile.hpp"

#include <ini.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace objwire {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr int kMaxLine = 16384;  // A session token can have thousands of characters.
constexpr unsigned kMostAttempts = 100;

std::string variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value && *value ? value : otherwise;
}

Result<Settings> read_section(const std::string& path, const std::string& section) {
  std::ifstream file(path);
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return Settings{};
  if (!file) return file_error("cannot read " + path);
  std::string text(kMiB, '\0');
  text.resize(file.read(text.data(), static_cast<std::streamsize>(text.size())).gcount());
  auto settings = text.size() < kMiB ? parse_section(text, section) : fail(ErrorKind::system, "it is 1 MiB or more");
  if (!settings) return fail(ErrorKind::invalid_argument, "cannot read {}: {}", path, settings.error().message);
  return settings;
}

}  // namespace

Result<Settings> parse_section(const std::string& text, const std::string& section) {
  static std::once_flag configured;
  std::call_once(configured, [] {
    ini_max_line = kMaxLine;
    ini_allow_multiline = false;  // An indented line is a setting too.
  });
  if (text.find('\0') != text.npos) return fail(ErrorKind::invalid_argument, "it is not UTF-8 text; it may be UTF-16");
  for (std::string_view line : split(text, '\n')) {
    if (line.size() + 2 >= kMaxLine)
      return fail(ErrorKind::invalid_argument, "a line is longer than {} bytes", kMaxLine - 3);
  }
  std::pair<const std::string&, Settings> found{section, {}};
  const auto take = [](void* user, const char* within, const char* name, const char* value) {
    auto& [wanted, settings] = *static_cast<decltype(found)*>(user);
    if (trim(within) == wanted) settings[to_lower(name)] = value;
    return 1;
  };
  if (const int line = ini_parse_string(text.c_str(), take, &found); line != 0) {
    return fail(ErrorKind::invalid_argument, "line {} is neither '[SECTION]' nor 'NAME = VALUE'", line);
  }
  return std::move(found.second);
}

Profile profile_from_environment() {
  Profile profile{
      .credentials = {variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN")},
      .region = variable("AWS_REGION", variable("AWS_DEFAULT_REGION", "us-east-1")),
      .missing = fail(ErrorKind::invalid_argument,
                      "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")};
  if (profile.credentials.access_key.empty()) profile.credentials = {};
  return profile;
}

Result<Profile> load_profile(const std::string& name) {
  const std::string section = name.empty() ? variable("AWS_PROFILE", "default") : name;
  const std::string home = variable("HOME") + "/.aws/";
  const std::string keys_file = variable("AWS_SHARED_CREDENTIALS_FILE", home + "credentials");
  const bool in_variables =
      name.empty() && !(variable("AWS_ACCESS_KEY_ID") + variable("AWS_SECRET_ACCESS_KEY")).empty();
  Settings settings;
  for (const auto& [path, heading] :
       {std::pair(keys_file, section), std::pair(variable("AWS_CONFIG_FILE", home + "config"),
                                                 section == "default" ? section : "profile " + section)}) {
    auto read = read_section(path, heading);
    // A file that is not needed for the keys does not stop the command.
    if (!read && !in_variables) return read.error();
    if (read) settings.merge(*read);
  }

  Profile profile = profile_from_environment();
  if (!in_variables) {
    profile.credentials = {settings["aws_access_key_id"], settings["aws_secret_access_key"],
                           settings["aws_session_token"]};
    if (profile.credentials.access_key.empty()) profile.credentials = {};
  }
  profile.missing.message =
      name.empty() ? fmt::format("{}, or add the profile '{}' to {}", profile.missing.message, section, keys_file)
                   : fmt::format("there are no credentials: add the profile '{}' to {}", section, keys_file);
  if (!settings["region"].empty())
    profile.region = variable("AWS_REGION", variable("AWS_DEFAULT_REGION", settings["region"]));
  profile.endpoint = variable("AWS_ENDPOINT_URL_S3", variable("AWS_ENDPOINT_URL", settings["endpoint_url"]));
  if (const std::string text = variable("AWS_MAX_ATTEMPTS", settings["max_attempts"]); !text.empty()) {
    const std::uint64_t attempts = parse_number(text).value_or(0);
    if (attempts == 0 || attempts > kMostAttempts) {
      return fail(ErrorKind::invalid_argument, "expected 1 to {} in AWS_MAX_ATTEMPTS or max_attempts, but got '{}'",
                  kMostAttempts, printable(text));
    }
    profile.max_attempts = static_cast<unsigned>(attempts);
  }
  return profile;
}

}  // namespace objwire
