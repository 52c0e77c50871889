// The credentials of a run: the caller's own, or fresh ones.
#pragma once

#include <string>

#include "wire/sigv4.hpp"

namespace objwire::run {

/// From `profile` in the usual files; without one, from the usual variables or else the usual profile. Throws if there
/// are none.
wire::Credentials find_credentials(const std::string& profile = "");

inline constexpr const char* second_access_key_variable = "OBJWIRE_SECOND_ACCESS_KEY_ID";
inline constexpr const char* second_secret_key_variable = "OBJWIRE_SECOND_SECRET_ACCESS_KEY";
/// Another user's, from those two variables. Throws if only one of them is set.
std::optional<wire::Credentials> find_second_credentials();

/// Random keys of the shape that AWS uses, since some servers take no other: an access key of 20 capital letters and
/// digits, and a secret of 40 characters.
wire::Credentials fresh_credentials();

/// Text from a peer, without the secrets that the peer was given.
std::string without_secrets(const std::string& text, const wire::Credentials& credentials);

std::string random_hex(std::size_t bytes);

}  // namespace objwire::run
