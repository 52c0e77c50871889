// The heads of HTTP messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "objwire/types.hpp"

namespace objwire {

struct RequestHead {
  std::string method;
  std::string target;  ///< Path and query, as on the wire.
  Headers headers;
};

struct ResponseHead {
  int status = 200;
  Headers headers;

  bool successful() const { return status / 100 == 2; }
};

/// The value of a header. Repeats are joined by commas, as HTTP defines, so that a repeated single value is malformed.
std::optional<std::string> find_header(const Headers& headers, std::string_view name);
void set_header(Headers& headers, std::string_view name, std::string value);
/// With the names in lower case, as everything here expects them.
Headers normalized(Headers headers);
void append_headers(Headers& headers, const Headers& more);
/// Whether this can go on the wire as exactly one header.
bool is_valid_header(std::string_view name, std::string_view value);

}  // namespace objwire
