// S3's XML documents, as small trees.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace objwire::protocol {

struct Xml {
  std::string name;
  std::string text;
  std::vector<Xml> children;

  /// Fails with 400. Attributes are dropped.
  static Result<Xml> parse(std::string_view document);
  std::string to_string() const;

  /// Appends a child. The reference lasts until the next one.
  Xml& add(std::string child_name, std::string child_text = "");
  Xml& add(std::string child_name, std::uint64_t number) { return add(std::move(child_name), std::to_string(number)); }
  /// The text of the first such child; empty if there is none.
  std::string field(std::string_view child_name) const;
};

std::string error_document(const Error& error, const std::string& request_id = "");
/// The S3 error in a response, whatever its body holds.
Error error_in(int status, std::string_view body);

}  // namespace objwire::protocol
