#include "bindings/dialects.hpp"

#include <fmt/core.h>

#include "bindings/cuobject/token.hpp"
#include "bindings/renamed_header/binding.hpp"
#include "wire/text.hpp"

// One line for each dialect's folder, whose binding.cpp defines the function that is named here.
#define OBJWIRE_DIALECTS(DIALECT) \
  DIALECT(rdma_bytes_binding)     \
  DIALECT(versitygw_binding)

namespace objwire::wire {

#define OBJWIRE_DECLARE_DIALECT(function) std::shared_ptr<const Binding> function();
OBJWIRE_DIALECTS(OBJWIRE_DECLARE_DIALECT)

const Bindings& known_bindings() {
#define OBJWIRE_MAKE_DIALECT(function) function(),
  static const Bindings all{std::make_shared<Binding>(Binding::Description{.name = "core"}),
                            renamed_header_binding("x-rdma-info"), renamed_header_binding("x-scal-rdma"),
                            OBJWIRE_DIALECTS(OBJWIRE_MAKE_DIALECT)};
  return all;
}

std::vector<std::string> dialect_names() {
  std::vector<std::string> names;
  for (const auto& binding : known_bindings()) names.push_back(binding->description.name);
  return names;
}

std::shared_ptr<const Binding> select_binding(std::string_view dialect, std::string_view header) {
  const std::string wanted = trace::lower(header);
  for (const auto& binding : known_bindings()) {
    const bool has_name = dialect.empty() || binding->description.name == dialect;
    const bool has_header = wanted.empty() || binding->token_headers().front() == wanted;
    if (has_name && has_header) return binding;
  }
  return dialect.empty() ? renamed_header_binding(wanted) : nullptr;
}

Bindings bindings_with_own_header() {
  Bindings found = known_bindings();
  const auto usual = found.front()->token_headers();
  std::erase_if(found, [&](const auto& binding) { return binding->token_headers().front() == usual.front(); });
  return found;
}

std::optional<std::string> foreign_dialect(const trace::Request& request) {
  constexpr std::string_view unknown = "the client speaks another dialect, which this suite cannot judge";
  const ParsedToken token = token_of(request);
  if (!token.looks_like.empty())
    return fmt::format("{}: it sends {}, and not cuObject's (spec/published.md)", unknown, token.looks_like);
  if (token.kind != TokenKind::absent) return std::nullopt;
  for (const auto& binding : known_bindings()) {
    if (!request.headers.has(binding->token_headers().front())) continue;
    return fmt::format("the client {}: give {} to judge the rest", binding->description.difference, binding->option());
  }
  if (!request.headers.has("x-amz-rc-rdma-token")) return std::nullopt;
  return fmt::format("{}: it sends x-amz-rc-rdma-token, for RDMA CM", unknown);
}

std::string_view without_token_header(std::string_view line) {
  for (const auto& binding : known_bindings()) {
    const std::string start = binding->token_headers().front() + ":";
    if (trace::lower(line).starts_with(start)) return trim(line.substr(start.size()));
  }
  return line;
}

}  // namespace objwire::wire
