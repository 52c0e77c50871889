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
  std::uint64_t learned = 0;                // The limit of the server that the vector goes past.
  const vector::Vector* written = nullptr;  // If a crossing has made `vector`, the one that it was made from.

  /// What to add to a number that is to exceed this limit.
  std::uint64_t past(vector::Limit limit) const { return vector->past == limit ? learned : 0; }
};

}  // namespace objwire::run
