// The kinds of fault that a crossing aims at a phase, each as a change to the vector.
#pragma once

#include <span>

#include "run/phases.hpp"
#include "vector/draft.hpp"

namespace objwire::run {

/// Where a fault strikes.
struct Aim {
  const std::string& label;  // The label of the crossed step.
  std::size_t index = 0;     // Among its phases.
  const Phase& phase;
  bool has_deadlines = false;  // The client can be given one.
};

struct Strike {
  enum Trait : unsigned {
    needs_token = 1,
    uses_nic = 2,     // A step can have only one fault of the NIC.
    pauses = 4,       // It adds steps, after which no other fault can be added.
    stops_token = 8,  // The request gets no token.
  };

  std::string_view name;  // It appears in the ids of cases.
  unsigned traits = 0;
  /// Returns false if it does not apply to this vector.
  bool (*apply)(vector::Draft&, const Aim&) = nullptr;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

std::span<const Strike> strikes_for(vector::Role role);

}  // namespace objwire::run
