#include "trace/patterns.hpp"

#include <algorithm>
#include <cstring>
#include <string>

namespace objwire::trace {
namespace {

using Piece = Content::Piece;

// A run is found if it holds one whole sample, so a long pattern's short runs may stay literal.
constexpr std::uint64_t sample_size = 8;
constexpr std::uint64_t least_stride = 64;
constexpr std::uint64_t most_samples = 16384;
constexpr std::uint64_t search_block = 4 << 20;

std::string pattern_bytes(const Piece& pattern, std::uint64_t offset, std::uint64_t length) {
  return Content::pattern(pattern.tag, pattern.poison, offset, length).str();
}

std::uint64_t sample_at(const char* bytes) {
  std::uint64_t sample = 0;
  std::memcpy(&sample, bytes, sample_size);
  return sample;
}

// How many bytes at the start of `bytes` go on as the pattern does from its offset.
std::uint64_t matching_after(const Piece& pattern, std::string_view bytes) {
  std::uint64_t matched = 0;
  for (std::uint64_t step = 256; matched < bytes.size(); step *= 2) {
    const std::string_view seen = bytes.substr(matched, step);
    const std::string expected = pattern_bytes(pattern, pattern.offset + matched, seen.size());
    if (seen != expected) return matched + (std::ranges::mismatch(seen, expected).in1 - seen.begin());
    matched += seen.size();
  }
  return matched;
}

// How many bytes at the end of `bytes` are those that the pattern has before its offset.
std::uint64_t matching_before(const Piece& pattern, std::string_view bytes) {
  const std::uint64_t length = std::min<std::uint64_t>(bytes.size(), pattern.offset);
  const std::string expected = pattern_bytes(pattern, pattern.offset - length, length);
  return std::mismatch(expected.rbegin(), expected.rend(), bytes.rbegin()).first - expected.rbegin();
}

std::string_view literal_of(const Piece& piece) {
  return std::string_view(*piece.bytes).substr(piece.offset, piece.length);
}

// Passes each run of neighbouring literal pieces through `convert`, at most `limit` bytes and one piece at a time.
template <class Convert>
Content with_literals(const Content& content, std::uint64_t limit, Convert convert) {
  Content result;
  std::string run;
  const auto flush = [&] { result.append(convert(std::exchange(run, {}))); };
  for (const Piece& piece : content.pieces()) {
    if (piece.bytes) {
      if (run.size() >= limit) flush();
      run += literal_of(piece);
    } else {
      flush();
      result.append(Content::pattern(piece.tag, piece.poison, piece.offset, piece.length));
    }
  }
  flush();
  return result;
}

}  // namespace

void PatternFinder::learn(const Content& content) {
  for (const Piece& piece : content.pieces()) {
    if (piece.bytes) continue;
    const std::uint64_t end = piece.offset + piece.length;
    const std::uint64_t stride = std::max(least_stride, end / most_samples);
    for (std::uint64_t& at = sampled_[{piece.tag, piece.poison}]; at < end; at += stride) {
      const std::uint64_t sample = sample_at(pattern_bytes(piece, at, sample_size).data());
      samples_.emplace(sample, Piece{.tag = piece.tag, .poison = piece.poison, .offset = at});
    }
  }
}

Content PatternFinder::search(std::string_view bytes) const {
  Content result;
  for (std::uint64_t at = 0; at + sample_size <= bytes.size();) {
    const auto found = samples_.find(sample_at(bytes.data() + at));
    if (found == samples_.end()) {
      ++at;
      continue;
    }
    const Piece& pattern = found->second;
    const std::uint64_t before = matching_before(pattern, bytes.substr(0, at));
    const std::uint64_t after = matching_after(pattern, bytes.substr(at));
    result.append(Content(std::string(bytes.substr(0, at - before))));
    result.append(Content::pattern(pattern.tag, pattern.poison, pattern.offset - before, before + after));
    bytes.remove_prefix(at + after);
    at = 0;
  }
  result.append(Content(std::string(bytes)));
  return result;
}

Content PatternFinder::compact(const Content& content) const {
  const Content found = with_literals(content, search_block, [&](const std::string& run) { return search(run); });
  return with_literals(found, UINT64_MAX, [](std::string run) { return Content(std::move(run)); });
}

}  // namespace objwire::trace
