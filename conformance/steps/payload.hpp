#pragma once

#include "lab/protection.hpp"
#include "steps/needs.hpp"

namespace objwire::run {

/// The object that a store, get, put or request is about.
struct PayloadSpec {
  std::string key = "k";
  bool key_per_copy = false;
  std::optional<std::uint64_t> size;
  trace::Headers headers;
  std::string checksum;
  Encryption encryption = Encryption::none;
  bool retained = false;

  /// Adds its fields to those of the step that has it.
  void declare(vector::Fields& fields);
  void add_needs(Needs& needs, DryRun& so_far) const;
  /// `headers`, with those of its encryption and retention.
  trace::Headers all_headers() const;
  std::string key_of(unsigned copy) const { return key_per_copy ? key + std::to_string(copy) : key; }
};

}  // namespace objwire::run
