#include "bindings/binding.hpp"

#include <algorithm>

#include "bindings/cuobject/reply.hpp"
#include "wire/sigv4.hpp"

namespace objwire::wire {

std::vector<std::string> Binding::token_headers() const { return {std::string(token_header)}; }

bool Binding::leaves_token_unsigned(const trace::Request& request) const {
  const Authorization authorization = parse_authorization(request).value_or(Authorization{});
  const auto is_unsigned = [&](std::string_view name) {
    return request.headers.has(name) && !authorization.covers(name);
  };
  // Core's header counts in every dialect, since a client that sends it is still judged.
  return is_unsigned(token_header) || std::ranges::any_of(token_headers(), is_unsigned);
}

bool signs_core_token(const trace::Request& request) {
  const auto authorization = parse_authorization(request);
  return authorization && authorization->covers(token_header);
}

void rename_header(trace::Headers& headers, std::string_view from, std::string_view to) {
  for (auto& field : headers.fields) {
    if (trace::lower(field.first) == from) field.first = to;
  }
}

}  // namespace objwire::wire
