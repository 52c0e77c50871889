// HTTP messages as plain data, exactly as they were sent.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/content.hpp"

namespace objwire::trace {

std::string lower(std::string_view text);
std::string upper(std::string_view text);

/// Header fields in order, with their letter case. Look-ups ignore case.
struct Headers {
  std::vector<std::pair<std::string, std::string>> fields;

  /// Repeated fields are joined by commas.
  std::optional<std::string> get(std::string_view name) const;
  bool has(std::string_view name) const { return get(name).has_value(); }
  void add(std::string name, std::string value);
  void set(std::string_view name, std::string value);
  void erase(std::string_view name);
};

struct Request {
  std::string method;
  std::string target;  // The path and query, percent-encoded.
  Headers headers;
  Content body;
};

struct Response {
  unsigned status = 0;
  Headers headers;
  Content body;

  bool ok() const { return status / 100 == 2; }
};

}  // namespace objwire::trace
