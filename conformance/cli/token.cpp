// objwire token decode.
#include "bindings/cuobject/token.hpp"

#include <fmt/core.h>

#include "bindings/dialects.hpp"
#include "cli/commands.hpp"
#include "wire/text.hpp"

namespace objwire::cli {
namespace {

using wire::TokenKind;

std::string_view kind_name(TokenKind kind) {
  switch (kind) {
    case TokenKind::text: return "a text token";
    case TokenKind::long_text: return "a long token: a server should accept it, but a client must not send it (TOK-1)";
    case TokenKind::upper_case:
      return "a text token in upper case: a server may reject it, and a client must not send it (TOK-1)";
    case TokenKind::ow1: return "an ow1 token";
    case TokenKind::ow1_malformed: return "a malformed ow1 token";
    case TokenKind::ow1_unsupported: return "an ow1 token of an unknown transport, which a server declines";
    case TokenKind::unknown_scheme: return "of an unknown scheme, which a server declines";
    default: return "a malformed token";
  }
}

void print_fields(const wire::Token& token, bool ow1) {
  const auto field = [](std::string_view label, const std::string& value) { fmt::print("  {:<12}{}\n", label, value); };
  for (const trace::Segment& segment : token.segments) {
    field("address", fmt::format("{:#018x}", segment.address));
    field("size", fmt::format("{} bytes", segment.length));
    field("rkey", fmt::format("{:#010x}", segment.rkey));
  }
  if (token.dc) {
    field("transport", "DC");
    field("dctn", fmt::format("{:#08x}", token.dc->number));
    field("lid", std::to_string(token.dc->lid));
    field("gid", wire::format_gid(token.dc->gid) + (token.dc->global ? "" : " (not used: routed by LID)"));
  } else {
    field("transport", fmt::format("RC, connection {}", token.connection));
  }
  if (!ow1) return;
  field("direction", token.direction == wire::Direction::get ? "get" : "put");
  field("session", token.session);
  field("sequence", std::to_string(token.sequence));
  field("expires", token.expires_at_ms == 0 ? "never" : fmt::format("{} ms after the Unix epoch", token.expires_at_ms));
  field("content_md5", token.content_md5.empty() ? "none" : wire::hex(token.content_md5));
}

// Shows the characters around `position`, with a mark under it.
void point_at(std::string_view text, std::size_t position) {
  constexpr std::size_t context = 90;
  const std::size_t start = position > context ? position - context : 0;
  const std::string lead = wire::printable(text.substr(start, position - start));
  fmt::print("  {}{}\n  {}^ character {}\n", lead,
             wire::printable(text.substr(std::min(position, text.size())), context), std::string(lead.size(), ' '),
             position);
}

}  // namespace

int decode_token(const Arguments& arguments) {
  const std::string_view text = wire::without_token_header(wire::trim(arguments.words.front()));
  const wire::ParsedToken parsed = wire::parse_token(text);
  fmt::print("This is {}.\n", kind_name(parsed.kind));
  if (parsed.token) {
    print_fields(*parsed.token, parsed.is_ow1());
    return 0;
  }
  fmt::print("  {}\n", parsed.problem);
  if (parsed.position) point_at(text, *parsed.position);
  return 1;
}

}  // namespace objwire::cli
