// Credentials and other settings, from the environment or AWS's files. Never from a metadata service.
#pragma once

#include <map>

#include "base/error.hpp"
#include "objwire/types.hpp"

namespace objwire {

struct Profile {
  Credentials credentials;  ///< Empty if none were found.
  std::string region;
  std::string endpoint;  ///< Empty if none is set.
  std::optional<unsigned> max_attempts;
  /// Says where credentials can be given.
  Error missing;

  Result<Credentials> keys() const {
    return credentials.secret_key.empty() ? Result<Credentials>(missing) : credentials;
  }
};

/// For a server, which takes no key that it was not explicitly given.
Profile profile_from_environment();
/// The variables come before the files. As in AWS's tools, a profile that is named here comes before the variables'
/// keys. With no name, it is the one in AWS_PROFILE.
Result<Profile> load_profile(const std::string& name = "");

/// The settings of one section of an INI file. An error names the line.
Result<std::map<std::string, std::string>> parse_section(const std::string& text, const std::string& section);

}  // namespace objwire
