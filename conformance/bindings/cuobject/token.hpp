// Tokens, in both encodings: spec/tokens.md and spec/ow1.md.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/message.hpp"
#include "trace/segment.hpp"

namespace objwire::wire {

using Gid = std::array<std::uint8_t, 16>;

bool is_ipv4(const Gid& gid);
/// "192.0.2.7", or an IPv6 address.
std::string format_gid(const Gid& gid);
/// The GID of an IPv4 or IPv6 address.
std::optional<Gid> parse_gid(const std::string& address);

/// Where a DC target or one end of an RC connection is.
struct QueuePairAddress {
  std::uint32_t number = 0;
  std::uint16_t lid = 0;
  bool global = true;
  Gid gid{};
};

enum class Direction { unspecified, get, put };

/// The Token table. The text encoding holds `dc` and one segment.
struct Token {
  std::optional<QueuePairAddress> dc;  // Nothing: the token names `connection`.
  std::uint32_t connection = 0;
  std::vector<trace::Segment> segments;
  Direction direction = Direction::unspecified;
  std::string session;
  std::uint64_t sequence = 0;
  std::uint64_t expires_at_ms = 0;
  std::string content_md5;  // Raw bytes, or empty.

  std::uint64_t size() const;
};

enum class TokenKind {
  absent,
  text,
  long_text,
  upper_case,  // A text token but for upper-case digits, which a server may accept or reject.
  malformed,
  unknown_scheme,
  ow1,
  ow1_malformed,
  ow1_unsupported,
};

struct ParsedToken {
  TokenKind kind = TokenKind::absent;
  std::optional<Token> token;           // It is set for the kinds text, long_text, upper_case and ow1.
  std::string problem;                  // Otherwise what is wrong, or which other dialect this is. Safe to show.
  std::optional<std::size_t> position;  // The first bad character, where one can be named.
  std::string looks_like;               // The token of another dialect that this resembles, if there is one.

  bool is_ow1() const { return kind >= TokenKind::ow1; }
};

inline constexpr std::string_view ow1_prefix = "ow1.";

ParsedToken parse_token(std::string_view value);
/// The value has to start with `ow1_prefix`.
ParsedToken parse_ow1(std::string_view value);
/// The token of a request. A repeated header is malformed.
ParsedToken token_of(const trace::Request& request);

/// These work on a request as Core spells it.
bool carries_token(const trace::Request& request);
/// Adds the text as it is, even beside another token.
void add_token(trace::Request& request, std::string text);
/// Adds an ow1 token if `token` has a session, and otherwise a text token.
void add_token(trace::Request& request, const Token& token);
/// Removes the token, and returns its text.
std::optional<std::string> take_token(trace::Request& request);

/// These write what they are given, valid or not.
std::string to_text(const Token& token);
std::string to_ow1(const Token& token);

}  // namespace objwire::wire
