#include "trace/content.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace objwire::trace {
namespace {

constexpr std::uint64_t block_size = 256 << 10;
constexpr std::uint64_t low_bits = 0x0101010101010101;

// The finaliser of SplitMix64.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// A poison byte has both of its low bits set, and a payload byte never has.
std::uint64_t pattern_word(std::uint64_t tag, bool poison, std::uint64_t index) {
  const std::uint64_t word = scramble(tag + (index + 1) * 0x9e3779b97f4a7c15);
  return poison ? word | (low_bits * 3) : word & ~((word & low_bits) << 1);
}

void generate(std::uint64_t tag, bool poison, std::uint64_t offset, std::uint64_t length, char* out) {
  while (length > 0) {
    const std::uint64_t word = pattern_word(tag, poison, offset / 8);
    const std::uint64_t count = std::min(length, 8 - offset % 8);
    if (count == 8) {
      std::memcpy(out, &word, 8);
    } else {
      std::memcpy(out, reinterpret_cast<const char*>(&word) + offset % 8, count);
    }
    out += count;
    offset += count;
    length -= count;
  }
}

std::uint64_t fold(std::uint64_t hash, std::string_view bytes) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace

Content::Content(std::string bytes) {
  const std::uint64_t length = bytes.size();
  add({.bytes = std::make_shared<const std::string>(std::move(bytes)), .length = length});
}

Content Content::payload(std::uint64_t tag, std::uint64_t size) {
  Content content;
  content.add({.tag = scramble(tag), .length = size});
  return content;
}

Content Content::poison(std::uint64_t tag, std::uint64_t size) {
  Content content;
  content.add({.tag = scramble(~tag), .poison = true, .length = size});
  return content;
}

Content Content::pattern(std::uint64_t tag, bool poison, std::uint64_t offset, std::uint64_t length) {
  Content content;
  content.add({.tag = tag, .poison = poison, .offset = offset, .length = length});
  return content;
}

Content Content::capture(std::span<const char> memory, std::span<const Content> likely) {
  Content result;
  for (std::uint64_t at = 0; at < memory.size(); at += block_size) {
    Content block(std::string(memory.data() + at, std::min(block_size, memory.size() - at)));
    for (const Content& guess : likely) {
      if (const Content same = guess.slice(at, block.size()); same == block) {
        block = same;
        break;
      }
    }
    result.append(block);
  }
  return result;
}

void Content::add(const Piece& piece) {
  if (piece.length == 0) return;
  size_ += piece.length;
  if (!pieces_.empty()) {
    Piece& last = pieces_.back();
    if (last.bytes == piece.bytes && last.tag == piece.tag && last.poison == piece.poison &&
        last.offset + last.length == piece.offset) {
      last.length += piece.length;
      return;
    }
  }
  pieces_.push_back(piece);
}

Content Content::slice(std::uint64_t offset, std::uint64_t length) const {
  Content result;
  for (const Piece& piece : pieces_) {
    if (result.size_ == length) break;
    if (offset >= piece.length) {
      offset -= piece.length;
      continue;
    }
    Piece cut = piece;
    cut.offset += offset;
    cut.length = std::min(piece.length - offset, length - result.size_);
    result.add(cut);
    offset = 0;
  }
  return result;
}

void Content::append(const Content& other) {
  const std::vector<Piece> pieces = other.pieces_;  // `other` may be this.
  for (const Piece& piece : pieces) add(piece);
}

void Content::copy_to(char* destination) const {
  for (const Piece& piece : pieces_) {
    if (piece.bytes) {
      std::memcpy(destination, piece.bytes->data() + piece.offset, piece.length);
    } else {
      generate(piece.tag, piece.poison, piece.offset, piece.length, destination);
    }
    destination += piece.length;
  }
}

std::string Content::str() const {
  std::string bytes(size_, '\0');
  copy_to(bytes.data());
  return bytes;
}

void Content::each_block(const std::function<void(std::string_view)>& take) const {
  for (std::uint64_t at = 0; at < size_; at += block_size) take(slice(at, block_size).str());
}

bool operator==(const Content& a, const Content& b) { return a.size() == b.size() && !first_difference(a, b); }

std::optional<std::uint64_t> first_difference(const Content& a, const Content& b) {
  const std::uint64_t common = std::min(a.size(), b.size());
  for (std::uint64_t at = 0; at < common; at += block_size) {
    const std::uint64_t length = std::min(block_size, common - at);
    const Content left = a.slice(at, length);
    const Content right = b.slice(at, length);
    if (left.pieces_ == right.pieces_) continue;
    const std::string x = left.str();
    const std::string y = right.str();
    if (x != y) return at + (std::ranges::mismatch(x, y).in1 - x.begin());
  }
  return a.size() == b.size() ? std::nullopt : std::optional(common);
}

std::string describe_difference(const Content& seen, const Content& expected, std::int64_t base) {
  const std::uint64_t at = first_difference(seen, expected).value();
  if (at == std::min(seen.size(), expected.size())) {
    return fmt::format("{} bytes, expected {}", seen.size(), expected.size());
  }
  const auto byte = [at](const Content& content) { return static_cast<unsigned char>(content.slice(at, 1).str()[0]); };
  return fmt::format("byte {} is {:#04x}, expected {:#04x}", base + static_cast<std::int64_t>(at), byte(seen),
                     byte(expected));
}

std::uint64_t fnv1a(const Content& content) {
  std::uint64_t hash = 0xcbf29ce484222325;
  content.each_block([&](std::string_view block) { hash = fold(hash, block); });
  return hash;
}

std::uint64_t mix(std::uint64_t seed, std::string_view name) { return scramble(fold(scramble(seed + 1), name)); }

}  // namespace objwire::trace
