// Keeps credentials and signatures out of saved traces.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "trace/message.hpp"

namespace objwire::saved {

/// A shorter secret cannot be told from other text, so masking it would damage a trace.
inline constexpr std::size_t shortest_secret = 8;

class Secrets {
 public:
  /// Adds a secret, also in the encodings in which an error body or a URL may repeat it.
  void add(const std::string& secret);
  /// Adds what a shell command gives to a variable or an option with a name such as SECRET_KEY or --password.
  void add_from_command(const std::string& command);
  /// Adds the signature, the session token and the cookies of a message.
  void add_from_headers(const trace::Headers& headers);

  /// Overwrites each secret, and whatever is labelled as a signature, with "[secret]" and then stars. The length stays
  /// the same, since the judge compares lengths.
  std::string masked(std::string text) const;

 private:
  std::set<std::string> secrets_;
  std::set<std::string, std::less<>>
      signatures_;  // A case can have thousands, so they are looked up, not searched for.
};

/// Shortens each mask to "[secret]", which is how a live run shows a secret.
std::string with_short_masks(std::string text);

/// A command as a report shows it, without the passwords and secret keys that it spells out.
std::string shown_command(const std::string& command);

}  // namespace objwire::saved
