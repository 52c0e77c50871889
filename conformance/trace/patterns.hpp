// Finds the suite's payloads again in bytes that have passed through a socket or a peer's memory.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "trace/content.hpp"

namespace objwire::trace {

class PatternFinder {
 public:
  /// Makes the patterns in `content` known.
  void learn(const Content& content);
  /// The same bytes, with each long run of a known pattern as that pattern. No two literal pieces are neighbours.
  Content compact(const Content& content) const;

 private:
  Content search(std::string_view bytes) const;

  std::map<std::pair<std::uint64_t, bool>, std::uint64_t> sampled_;  // How far, by the pattern's tag and kind.
  std::unordered_map<std::uint64_t, Content::Piece> samples_;        // Eight bytes of a pattern, and where they are.
};

}  // namespace objwire::trace
