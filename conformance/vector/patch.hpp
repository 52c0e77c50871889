// Changes to an ow1 token or a control message, written as FlatBuffers JSON.
#pragma once

#include "vector/fields.hpp"

namespace objwire::vector {

struct Patch {
  std::string json = "{}";    // A JSON merge patch (RFC 7386) over the table that would otherwise be sent.
  bool later_fields = false;  // Every table also gets a field that no reader knows.

  bool changes_anything() const { return json != "{}" || later_fields; }
  /// The table, patched. A patch that names a union's type replaces the union's table.
  std::string applied_to(const std::string& table) const;
};

struct MessageSpec {
  static constexpr std::string_view table = "Control message";

  std::string type;  // A member of the union Body, "Later" or "NONE".
  Patch patch;

  void declare(Fields& fields);
  /// Rejects a patch that does not fit the type.
  void check(const Reader& reader) const;
  /// The whole Message, whose body is this JSON table, patched.
  trace::Content encode(const std::string& body) const;
};

}  // namespace objwire::vector
