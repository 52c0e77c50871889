// objwire-a-fill ROOT COUNT: stores that many empty objects in the bucket "bucket", a hundred to a folder.
#include <iostream>
#include <string>

#include "objwire/storage.hpp"

namespace {

objwire::Result<void> fill(const std::string& root, std::uint64_t count) {
  const auto storage = objwire::open_directory({.root = root, .sync = false});
  if (!storage) return storage.error();
  if (auto created = (*storage)->create_bucket("bucket"); !created) return created;
  for (std::uint64_t number = 0; number < count; ++number) {
    const std::string digits = std::to_string(1'000'000'000 + number);
    const std::string key = digits.substr(0, 8) + '/' + digits;
    const auto writer = (*storage)->create({"bucket", key});
    if (!writer) return writer.error();
    if (auto stored = (*writer)->commit({.key = key, .etag = "\"0-1\""}, nullptr); !stored) return stored;
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  const auto filled =
      argc == 3 ? fill(argv[1], std::stoull(argv[2])) : objwire::Error{.message = "usage: objwire-a-fill ROOT COUNT"};
  if (!filled) std::cerr << filled.error().message << '\n';
  return filled ? 0 : 1;
}
