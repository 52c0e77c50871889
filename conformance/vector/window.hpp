#pragma once

#include "vector/fields.hpp"

namespace objwire::vector {

/// How a step lays out its window, or the buffer that it gives to an adapter.
struct WindowSpec {
  static constexpr std::string_view table = "Window";
  enum class Flaw { none, revoked, short_region, wrong_direction, closed_target, dead_target, wrong_rkey, unreachable };

  std::optional<std::uint64_t> size;
  std::int64_t slack = 0;
  std::uint64_t misalign = 0;
  std::string reuse;
  bool remap = false;
  bool pooled = false;
  std::optional<std::uint64_t> address;
  bool exact = false;
  unsigned device = 0;
  bool ipv6 = false;
  bool global = false;
  std::vector<std::uint64_t> segments;
  Flaw flaw = Flaw::none;

  void declare(Fields& fields);
};

}  // namespace objwire::vector
