// The text encoding, and what both encodings share.
#include "bindings/cuobject/token.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "bindings/cuobject/reply.hpp"
#include "wire/text.hpp"

namespace objwire::wire {
namespace {

struct Field {
  std::string_view name;
  std::size_t at;
  std::size_t width;

  std::size_t end() const { return at + width; }
};

constexpr Field address_field{"address", 0, 16};
constexpr Field size_field{"size", 17, 8};
constexpr Field rkey_field{"rkey", 26, 8};
constexpr Field lid_field{"lid", 35, 4};
constexpr Field dctn_field{"dctn", 40, 6};
constexpr Field flag_field{"gid-flag", 47, 1};
constexpr Field gid_field{"gid", 49, 32};
constexpr Field address_copy{"second address", 82, 16};
constexpr Field size_copy{"second size", 99, 16};
constexpr std::array fields{address_field, size_field, rkey_field,   lid_field, dctn_field,
                            flag_field,    gid_field,  address_copy, size_copy};
constexpr Gid mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

bool is_hex(char c) { return std::isxdigit(static_cast<unsigned char>(c)) != 0; }

std::uint64_t number(std::string_view text, const Field& field) {
  std::uint64_t value = 0;
  std::from_chars(text.data() + field.at, text.data() + field.end(), value, 16);
  return value;
}

std::string dialect_of(std::string_view text) {
  const auto pieces = split(text, ':');
  if (pieces[0].size() == 88 && std::ranges::all_of(pieces[0], is_hex)) return "hipObject's RC token of 88 digits";
  if (pieces.size() == 5 && pieces[0] == "rc") return "elbencho's `rc:` token";
  if (pieces.size() > 3 && pieces[2] == "ofi1") return "Ceph's `ofi1` token, for libfabric";
  if (pieces.size() == 5 && parse_gid(std::string(pieces[0]))) return "a hipobj-rc-v3 token, for RDMA CM";
  return "";
}

struct Flaw {
  std::size_t position;
  std::string what;
};

std::optional<Flaw> check_grammar(std::string_view text) {
  const auto expected = [&](std::size_t at, const std::string& what) {
    const std::string found = at < text.size() ? "\"" + printable(text.substr(at, 1)) + "\"" : "the end";
    return Flaw{at, fmt::format("expected {}, found {}", what, found)};
  };
  for (const Field& field : fields) {
    if (field.at == address_copy.at && text.size() == gid_field.end()) return std::nullopt;
    if (field.at > 0 && text.substr(field.at - 1, 1) != ":") {
      return expected(field.at - 1, field.at == address_copy.at ? "the end after the gid"
                                                                : fmt::format("a colon before the {}", field.name));
    }
    for (std::size_t at = field.at; at < field.end(); ++at) {
      if (at < text.size() && is_hex(text[at])) continue;
      return expected(at, fmt::format("{} hexadecimal digits of {}", field.width, field.name));
    }
  }
  return text.size() == size_copy.end() ? std::nullopt : std::optional(expected(size_copy.end(), "the end"));
}

std::optional<Flaw> check_values(std::string_view text) {
  const std::uint64_t address = number(text, address_field);
  const std::uint64_t size = number(text, size_field);
  if (number(text, flag_field) > 1) return Flaw{flag_field.at, "the gid-flag is neither 0 nor 1"};
  if (size > 0 && size - 1 > UINT64_MAX - address) return Flaw{size_field.at, "the window ends past 2^64"};
  if (text.size() == gid_field.end()) return std::nullopt;
  if (number(text, address_copy) != address) return Flaw{address_copy.at, "the two addresses differ"};
  if (number(text, size_copy) != size) return Flaw{size_copy.at, "the two sizes differ"};
  return std::nullopt;
}

Token read_text(std::string_view text) {
  QueuePairAddress target{static_cast<std::uint32_t>(number(text, dctn_field)),
                          static_cast<std::uint16_t>(number(text, lid_field)), number(text, flag_field) == 1};
  std::ranges::copy(from_hex(text.substr(gid_field.at, gid_field.width)).value(), target.gid.begin());
  const auto rkey = static_cast<std::uint32_t>(number(text, rkey_field));
  return {.dc = target, .segments = {{number(text, address_field), number(text, size_field), rkey}}};
}

}  // namespace

bool is_ipv4(const Gid& gid) { return std::equal(gid.begin(), gid.begin() + 12, mapped_prefix.begin()); }

std::string format_gid(const Gid& gid) {
  char text[INET6_ADDRSTRLEN] = "";
  inet_ntop(is_ipv4(gid) ? AF_INET : AF_INET6, gid.data() + (is_ipv4(gid) ? 12 : 0), text, sizeof text);
  return text;
}

std::optional<Gid> parse_gid(const std::string& address) {
  Gid gid = mapped_prefix;
  const bool valid = inet_pton(AF_INET, address.c_str(), gid.data() + 12) == 1 ||
                     inet_pton(AF_INET6, address.c_str(), gid.data()) == 1;
  return valid ? std::optional(gid) : std::nullopt;
}

std::uint64_t Token::size() const {
  std::uint64_t total = 0;
  for (const trace::Segment& segment : segments) total += segment.length;
  return total;
}

ParsedToken parse_token(std::string_view value) {
  if (value.starts_with(ow1_prefix)) return parse_ow1(value);
  if (value.empty()) return {TokenKind::malformed, {}, "the token is empty", 0};
  auto flaw = check_grammar(value);
  if (!flaw) flaw = check_values(value);
  if (flaw) {
    const TokenKind kind = flaw->position > address_field.end() ? TokenKind::malformed : TokenKind::unknown_scheme;
    const std::string dialect = dialect_of(value);
    return {kind, {}, dialect.empty() ? flaw->what : "it looks like " + dialect, flaw->position, dialect};
  }
  if (trace::lower(value) != value) return {TokenKind::upper_case, read_text(value)};
  return {value.size() == gid_field.end() ? TokenKind::text : TokenKind::long_text, read_text(value)};
}

ParsedToken token_of(const trace::Request& request) {
  const auto copies = std::ranges::count_if(
      request.headers.fields, [](const auto& field) { return trace::lower(field.first) == token_header; });
  if (copies == 0) return {};
  if (copies > 1) return {TokenKind::malformed, {}, "the header occurs more than once"};
  return parse_token(trim(request.headers.get(token_header).value()));
}

bool carries_token(const trace::Request& request) { return request.headers.has(token_header); }

void add_token(trace::Request& request, std::string text) {
  request.headers.add(std::string(token_header), std::move(text));
}

void add_token(trace::Request& request, const Token& token) {
  add_token(request, token.session.empty() ? to_text(token) : to_ow1(token));
}

std::optional<std::string> take_token(trace::Request& request) {
  auto text = request.headers.get(token_header);
  request.headers.erase(token_header);
  return text;
}

std::string to_text(const Token& token) {
  const trace::Segment window = token.segments.empty() ? trace::Segment{} : token.segments.front();
  const QueuePairAddress target = token.dc.value_or(QueuePairAddress{});
  return fmt::format("{:016x}:{:08x}:{:08x}:{:04x}:{:06x}:{:d}:{:02x}", window.address, window.length, window.rkey,
                     target.lid, target.number, target.global, fmt::join(target.gid, ""));
}

}  // namespace objwire::wire
