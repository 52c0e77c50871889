// Payloads. A Content is cheap to copy and to slice, so a trace can keep every payload and snapshot of a case.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace objwire::trace {

/// An immutable byte string, made of literal bytes and of patterns that are computed when read.
class Content {
 public:
  struct Piece {
    std::shared_ptr<const std::string> bytes;  // Null for a pattern.
    std::uint64_t tag = 0;
    bool poison = false;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
    bool operator==(const Piece&) const = default;
  };

  Content() = default;
  explicit Content(std::string bytes);

  /// Bytes that depend on `tag` and on their position.
  static Content payload(std::uint64_t tag, std::uint64_t size);
  /// Like a payload, but of byte values that no payload has, and never 0: one stray byte always shows.
  static Content poison(std::uint64_t tag, std::uint64_t size);
  /// Part of a payload or of poison, as its Piece describes it.
  static Content pattern(std::uint64_t tag, bool poison, std::uint64_t offset, std::uint64_t length);
  /// A copy of `memory`. Blocks that equal the same block of one of `likely` take no space.
  static Content capture(std::span<const char> memory, std::span<const Content> likely = {});

  std::uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::vector<Piece>& pieces() const { return pieces_; }
  /// Cut to what exists.
  Content slice(std::uint64_t offset, std::uint64_t length = UINT64_MAX) const;
  void append(const Content& other);

  /// Writes all of it to `destination`.
  void copy_to(char* destination) const;
  std::string str() const;
  /// Passes the bytes on in order, in blocks of bounded size.
  void each_block(const std::function<void(std::string_view)>& take) const;

  friend bool operator==(const Content& a, const Content& b);

 private:
  void add(const Piece& piece);

  std::vector<Piece> pieces_;
  std::uint64_t size_ = 0;

  friend std::optional<std::uint64_t> first_difference(const Content& a, const Content& b);
};

/// Where the two first differ, which is the end of the shorter one if it starts the other.
std::optional<std::uint64_t> first_difference(const Content& a, const Content& b);

/// "byte 5 is 0x1f, expected 0x20", or the two lengths. The contents must differ. `base` is added to the position.
std::string describe_difference(const Content& seen, const Content& expected, std::int64_t base = 0);

/// FNV-1a, as the emulated NIC computes it over the bytes of an access.
std::uint64_t fnv1a(const Content& content);

/// Derives a tag from a seed and a name.
std::uint64_t mix(std::uint64_t seed, std::string_view name);

}  // namespace objwire::trace
