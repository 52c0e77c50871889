// The text token of spec/tokens.md.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace objwire::cuobject {

using Gid = std::array<std::uint8_t, 16>;

bool is_ipv4(const Gid& gid);

struct Token {
  std::uint64_t address = 0;
  std::uint32_t size = 0;
  std::uint32_t rkey = 0;
  std::uint16_t lid = 0;
  std::uint32_t dctn = 0;
  bool is_global = true;
  Gid gid{};

  /// Takes exactly the seven fields, with digits of either case. Throws Failure for anything else.
  static Token parse(std::string_view text);
  std::string text() const;

  bool covers(std::uint64_t start, std::uint64_t length) const;
};

}  // namespace objwire::cuobject
