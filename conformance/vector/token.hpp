// What a server's vector can say about the token that the runner sends.
#pragma once

#include <array>

#include "trace/trace.hpp"
#include "vector/patch.hpp"

namespace objwire::vector {

/// Changes to a valid token's text, in this order.
struct TokenEdit {
  static constexpr std::string_view table = "Token edit";

  std::array<std::optional<std::string>, 7> replacements;  // For the fields of a text token, by position.
  bool long_form = false;
  bool upper_case = false;
  std::optional<std::uint64_t> truncate;
  std::string prefix;
  std::string suffix;
  std::optional<std::string> literal;
  bool twice = false;

  void declare(Fields& fields);
};

struct TokenSpec {
  TokenEdit edit;
  Patch ow1;
  std::string session;
  std::string connection;
  std::string resend;
  std::optional<std::uint64_t> past_window;
  bool guard = true;
  trace::Signing signing = trace::Signing::valid;

  /// Adds its fields to those of the step that has it.
  void declare(Fields& fields);
};

Field& declare_signing(Fields& fields, trace::Signing& signing);

}  // namespace objwire::vector
