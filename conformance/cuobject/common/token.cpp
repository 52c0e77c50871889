#include "common/token.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cinttypes>
#include <cstdio>

#include "common/failure.hpp"

namespace objwire::cuobject {
namespace {

// An x stands for a hexadecimal digit, and the b for 0 or 1.
constexpr std::string_view shape = "xxxxxxxxxxxxxxxx:xxxxxxxx:xxxxxxxx:xxxx:xxxxxx:b:xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";

bool fits_shape(char given, char wanted) {
  if (wanted == 'x') return std::isxdigit(static_cast<unsigned char>(given)) != 0;
  if (wanted == 'b') return given == '0' || given == '1';
  return given == wanted;
}

template <class Number>
Number hex_at(std::string_view text, std::size_t offset, std::size_t digits) {
  Number value = 0;
  std::from_chars(text.data() + offset, text.data() + offset + digits, value, 16);
  return value;
}

}  // namespace

bool is_ipv4(const Gid& gid) {
  constexpr std::array<std::uint8_t, 12> prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(prefix.begin(), prefix.end(), gid.begin());
}

Token Token::parse(std::string_view text) {
  require(std::ranges::equal(text, shape, fits_shape),
          "the token is not 81 characters of the form address:size:rkey:lid:dctn:flag:gid");
  Token token{.address = hex_at<std::uint64_t>(text, 0, 16),
              .size = hex_at<std::uint32_t>(text, 17, 8),
              .rkey = hex_at<std::uint32_t>(text, 26, 8),
              .lid = hex_at<std::uint16_t>(text, 35, 4),
              .dctn = hex_at<std::uint32_t>(text, 40, 6),
              .is_global = text[47] == '1'};
  for (std::size_t index = 0; index < token.gid.size(); ++index) {
    token.gid[index] = hex_at<std::uint8_t>(text, 49 + 2 * index, 2);
  }
  require(token.size == 0 || token.size - 1 <= UINT64_MAX - token.address, "the token's window ends past 2^64");
  return token;
}

std::string Token::text() const {
  char field[64];
  std::snprintf(field, sizeof field, "%016" PRIx64 ":%08x:%08x:%04x:%06x:%d:", address, size, rkey, lid, dctn,
                is_global ? 1 : 0);
  std::string result = field;
  for (const std::uint8_t byte : gid) {
    std::snprintf(field, sizeof field, "%02x", byte);
    result += field;
  }
  return result;
}

bool Token::covers(std::uint64_t start, std::uint64_t length) const {
  return start >= address && length <= size && start - address <= size - length;
}

}  // namespace objwire::cuobject
