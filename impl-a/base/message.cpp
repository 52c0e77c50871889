#include "base/message.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace objwire {

std::optional<std::string> find_header(const Headers& headers, std::string_view name) {
  std::optional<std::string> joined;
  for (const auto& [key, value] : headers) {
    if (key == name) joined = joined ? *joined + ',' + value : value;
  }
  return joined;
}

void set_header(Headers& headers, std::string_view name, std::string value) {
  std::erase_if(headers, [&](const auto& header) { return header.first == name; });
  headers.emplace_back(name, std::move(value));
}

Headers normalized(Headers headers) {
  for (auto& [name, value] : headers) name = to_lower(name);
  return headers;
}

void append_headers(Headers& headers, const Headers& more) { headers.insert(headers.end(), more.begin(), more.end()); }

bool is_valid_header(std::string_view name, std::string_view value) {
  return !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~") == name.npos &&
         std::ranges::none_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

}  // namespace objwire
