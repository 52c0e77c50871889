// Memory that a peer may access, between guard bytes that it must not access.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trace/content.hpp"

namespace objwire::run {

/// Gives the runner access to memory that it cannot address, through a copy that it can address.
class Mirror {
 public:
  virtual ~Mirror() = default;
  virtual trace::Content read(const char* data, std::uint64_t size, const std::vector<trace::Content>& likely) = 0;
  virtual void write(char* data, const trace::Content& content) = 0;
};

/// A view: it does not own the memory.
class Buffer {
 public:
  static constexpr std::uint64_t guard_size = 256;

  /// Only the first `watched` bytes are filled and inspected, so that a huge buffer can stay sparse.
  Buffer(char* data, std::uint64_t size, std::uint64_t watched, const trace::Content& guard, Mirror* mirror = nullptr);

  /// With a mirror, only its address means anything.
  char* data() const { return data_; }
  std::uint64_t size() const { return size_; }
  std::uint64_t watched() const { return watched_; }

  /// The offset is from the buffer's start, and may reach its guards.
  trace::Content peek(std::int64_t offset, std::uint64_t length, const std::vector<trace::Content>& likely = {}) const;
  void poke(std::int64_t offset, const trace::Content& content) const;
  void fill(const trace::Content& content) const;
  trace::Content snapshot(const std::vector<trace::Content>& likely = {}) const;
  /// The first guard byte that has changed, counted from the buffer's start.
  std::optional<std::string> guard_damage() const;
  void mend_guards() const;

  /// How much of a buffer to watch, if a peer may move `payload` bytes through it.
  static std::uint64_t worth_watching(std::uint64_t size, std::uint64_t payload);

 private:
  char* data_;
  std::uint64_t size_;
  std::uint64_t watched_;
  trace::Content guard_;
  Mirror* mirror_;
};

}  // namespace objwire::run
