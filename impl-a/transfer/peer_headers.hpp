// Headers that another HTTP library has parsed.
#pragma once

#include "base/message.hpp"
#include "base/text.hpp"

namespace objwire::transfer {

/// With names in lower case, and without the spaces around a value, which some libraries leave there.
inline Headers peer_headers(const Headers& parsed) {
  Headers headers = normalized(parsed);
  for (auto& [name, value] : headers) value = std::string(trim(value));
  return headers;
}

}  // namespace objwire::transfer
