// Describes the vector format to editors and to people, from the declarations of its fields.
#pragma once

#include "vector/fields.hpp"

namespace objwire::vector {

struct Format {
  struct Verb {
    std::string_view name;
    Roles roles;
    std::string_view meaning;
    Declare step;  // The field that is named after the verb, and those that may stand beside it.
  };

  Declare vector;
  std::vector<Verb> verbs;
};

/// The text of vectors/vector.schema.json.
std::string json_schema(const Format& format);
/// The reference at the end of vectors/README.md.
std::string field_tables(const Format& format);

}  // namespace objwire::vector
