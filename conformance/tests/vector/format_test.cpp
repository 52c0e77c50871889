// The JSON Schema and the README's reference are generated from the declarations of the fields. These tests fail when
// the committed text is stale. With OBJWIRE_REGENERATE set, they first write it.
#include <doctest/doctest.h>

#include <cstdlib>
#include <fstream>

#include "steps/vector_file.hpp"

namespace objwire::vector {
namespace {

void check_generated(const std::string& path, const std::string& expected) {
  if (std::getenv("OBJWIRE_REGENERATE") != nullptr) std::ofstream(path) << expected;
  const bool is_current = read_file(path) == expected;
  CHECK_MESSAGE(is_current, path, " is stale: run OBJWIRE_REGENERATE=1 objwire-tests --test-case='vector format*'");
}

TEST_CASE("vector format: the JSON Schema is current") {
  check_generated(OBJWIRE_VECTORS "/vector.schema.json", json_schema(file_format()));
}

TEST_CASE("vector format: the reference in the README is current") {
  const std::string path = OBJWIRE_VECTORS "/README.md";
  const std::string marker = "<!-- The rest of this page is generated. -->\n\n";
  const std::string page = read_file(path);
  const std::size_t at = page.find(marker);
  REQUIRE(at != std::string::npos);
  check_generated(path, page.substr(0, at) + marker + field_tables(file_format()));
}

}  // namespace
}  // namespace objwire::vector
