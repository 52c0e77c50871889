#include "lab/credentials.hpp"

#include <openssl/rand.h>

#include <fstream>
#include <map>

#include "io/process.hpp"
#include "vector/text_file.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

using Settings = std::map<std::string, std::string>;
using Profiles = std::map<std::string, Settings>;

// Adds an AWS configuration file, where it does not set a name again.
void read_profiles(const char* path_variable, const char* usual_name, Profiles& profiles) {
  const char* home = io::variable("HOME");
  const char* path = io::variable(path_variable);
  std::ifstream file(path != nullptr ? path : std::string(home != nullptr ? home : "") + "/.aws/" + usual_name);
  Settings* inside = nullptr;
  for (std::string text; std::getline(file, text);) {
    const std::string_view line =
        wire::trim(text.starts_with("\xef\xbb\xbf") ? std::string_view(text).substr(3) : text);
    if (line.starts_with('[')) {
      const std::string_view section = wire::trim(line.substr(1, line.find(']') - 1));
      inside = &profiles[std::string(wire::trim(section.substr(section.starts_with("profile ") ? 8 : 0)))];
    } else if (const std::size_t equals = line.find('='); inside != nullptr && equals != std::string_view::npos) {
      inside->emplace(trace::lower(wire::trim(line.substr(0, equals))), wire::trim(line.substr(equals + 1)));
    }
  }
}

std::string variable(const char* name) { return io::variable(name) != nullptr ? io::variable(name) : ""; }

}  // namespace

wire::Credentials find_credentials(const std::string& named) {
  std::string profile = named.empty() ? variable("AWS_PROFILE") : named;
  const bool chosen = !profile.empty();
  if (!chosen) profile = "default";
  Profiles profiles;
  read_profiles("AWS_SHARED_CREDENTIALS_FILE", "credentials", profiles);
  read_profiles("AWS_CONFIG_FILE", "config", profiles);
  Settings files = profiles.contains(profile) ? profiles[profile] : Settings();

  wire::Credentials found{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                          variable("AWS_SESSION_TOKEN")};
  if (found.access_key.empty() || !named.empty()) {
    if (chosen && !profiles.contains(profile)) {
      std::vector<std::string> names;
      for (const auto& entry : profiles) names.push_back(entry.first);
      throw io::Error("the AWS files have no profile \"" + profile + "\"" + vector::suggestion(profile, names));
    }
    found = {files["aws_access_key_id"], files["aws_secret_access_key"], files["aws_session_token"]};
    if (chosen && found.access_key.empty()) {
      throw io::Error("the profile \"" + profile +
                      "\" holds no key, and objwire assumes no role and runs no helper: export its credentials");
    }
  }
  if (found.access_key.empty() || found.secret_key.empty()) {
    throw io::Error("no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give --profile");
  }
  for (const std::string& region : {files["region"], variable("AWS_DEFAULT_REGION"), variable("AWS_REGION")}) {
    if (!region.empty()) found.region = region;
  }
  return found;
}

std::optional<wire::Credentials> find_second_credentials() {
  const wire::Credentials found{variable(second_access_key_variable), variable(second_secret_key_variable)};
  if (found.access_key.empty() != found.secret_key.empty())
    throw io::Error(std::string("set both ") + second_access_key_variable + " and " + second_secret_key_variable +
                    ", or neither");
  return found.access_key.empty() ? std::nullopt : std::optional(found);
}

wire::Credentials fresh_credentials() { return {trace::upper("OBJWIRE" + random_hex(7).substr(1)), random_hex(20)}; }

std::string without_secrets(const std::string& text, const wire::Credentials& credentials) {
  const std::string safe = wire::replace_all(text, credentials.secret_key, "[secret]");
  const std::string& token = credentials.session_token;
  if (token.empty()) return safe;
  // A presigned URL has the token in its query.
  return wire::replace_all(wire::replace_all(safe, token, "[secret]"), wire::percent_encode(token), "[secret]");
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), static_cast<int>(bytes)) != 1) {
    throw io::Error("OpenSSL has no random bytes");
  }
  return wire::hex(random);
}

}  // namespace objwire::run
