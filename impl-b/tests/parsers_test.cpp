// Holds each parser to its properties, on examples that are spoiled at random from a fixed seed.
#include "parsers.hpp"

#include <doctest/doctest.h>

#include <random>

#include "base/text.hpp"

using namespace b;

namespace {

std::string spoiled(const std::vector<std::string>& examples, std::mt19937& random) {
  std::string input = examples[random() % examples.size()];
  for (auto edits = 1 + random() % 3; edits > 0 && !input.empty(); --edits) {
    const size_t at = random() % input.size(), count = random() % 16;
    const std::string& other = examples[random() % examples.size()];
    switch (random() % 5) {
      case 0: input[at] = static_cast<char>(random()); break;
      case 1: input[at] = static_cast<char>(input[at] ^ 1 << count % 8); break;
      case 2: input.erase(at, count); break;
      case 3: input.insert(at, other, random() % other.size(), count); break;
      default: input.resize(at);
    }
  }
  return input;
}

}  // namespace

TEST_CASE("each parser keeps its properties on spoiled input") {
  for (const std::string name : {"tokens", "control", "http", "xml", "checksum", "ini", "log"}) {
    CAPTURE(name);
    const ParserEntry& entry = parser_entry(name);
    for (const std::string& example : entry.examples) CHECK_MESSAGE(entry.check(example), example);
    std::mt19937 random(1);
    constexpr int rounds = 2000;
    int accepted = 0;
    for (int round = 0; round < rounds; ++round) {
      const std::string input = spoiled(entry.examples, random);
      INFO("the input, in hexadecimal: ", to_hex(input));
      REQUIRE_NOTHROW(accepted += entry.check(input));
    }
    CHECK(accepted > 0);
    CHECK(accepted < rounds);
  }
}
