// The small text encodings that the protocol uses. Every parser here is strict.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace objwire::wire {

/// One to twenty decimal digits, and nothing else.
std::optional<std::uint64_t> parse_decimal(std::string_view text);

std::string hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

/// The result is padded.
std::string base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);
/// The result is not padded.
std::string base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string_view text);

/// Escapes all but the unreserved characters of RFC 3986 and those in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = "");
/// A percent sign that starts no escape stands for itself.
std::string percent_decode(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);

/// A peer's text made safe to show: printable ASCII, with escapes for the rest, cut at `limit`.
std::string printable(std::string_view text, std::size_t limit = 160);

/// `part` is not empty.
std::string replace_all(std::string text, std::string_view part, std::string_view replacement);

}  // namespace objwire::wire
