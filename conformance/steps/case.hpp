// A vector at one size and in one form of token.
#pragma once

#include <optional>
#include <string>

#include "vector/vector.hpp"

namespace objwire::run {

struct Case {
  const vector::Vector* vector = nullptr;
  std::string id;  // The vector's, then "/SIZE" if it has sizes, then "/FORM" unless that is text.
  std::uint64_t size = 0;
  vector::Form form = vector::Form::text;
  bool mandatory = false;
  bool exclusive = false;  // It could disturb other cases through the server, so it runs alone.
  std::optional<std::string> skip;
};

}  // namespace objwire::run
