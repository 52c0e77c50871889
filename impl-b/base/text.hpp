// Text encodings. Bytes are held in std::string throughout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace b {

std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// Digits alone: no sign, space or prefix, and no overflow.
std::optional<uint64_t> parse_number(std::string_view text, int base = 10);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

/// `standard` is padded and `url` is not. Only the canonical spelling decodes.
enum class Base64 { standard, url };
std::string to_base64(std::string_view bytes, Base64 kind = Base64::standard);
std::optional<std::string> from_base64(std::string_view text, Base64 kind = Base64::standard);

std::string percent_encode(std::string_view bytes, bool keep_slash);
std::optional<std::string> percent_decode(std::string_view text);

bool is_utf8(std::string_view text);

/// Makes text safe for one line of a log or a terminal: a quote, a backslash and each byte that is not printable ASCII
/// become \xNN.
std::string printable(std::string_view bytes);

/// Whether `text` has `shortest` to 64 characters of A-Z a-z 0-9 - _, as a session or instance name does.
bool is_name(std::string_view text, size_t shortest);

}  // namespace b
