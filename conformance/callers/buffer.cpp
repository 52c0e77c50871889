#include "callers/buffer.hpp"

#include <algorithm>

namespace objwire::run {

Buffer::Buffer(char* data, std::uint64_t size, std::uint64_t watched, const trace::Content& guard, Mirror* mirror)
    : data_(data), size_(size), watched_(watched), guard_(guard.slice(0, guard_size)), mirror_(mirror) {
  mend_guards();
}

trace::Content Buffer::peek(std::int64_t offset, std::uint64_t length,
                            const std::vector<trace::Content>& likely) const {
  return mirror_ != nullptr ? mirror_->read(data_ + offset, length, likely)
                            : trace::Content::capture({data_ + offset, length}, likely);
}

void Buffer::poke(std::int64_t offset, const trace::Content& content) const {
  mirror_ != nullptr ? mirror_->write(data_ + offset, content) : content.copy_to(data_ + offset);
}

void Buffer::fill(const trace::Content& content) const { poke(0, content.slice(0, watched_)); }

trace::Content Buffer::snapshot(const std::vector<trace::Content>& likely) const { return peek(0, watched_, likely); }

void Buffer::mend_guards() const {
  poke(-static_cast<std::int64_t>(guard_size), guard_);
  poke(static_cast<std::int64_t>(size_), guard_);
}

std::optional<std::string> Buffer::guard_damage() const {
  for (const std::int64_t start : {static_cast<std::int64_t>(size_), -static_cast<std::int64_t>(guard_size)}) {
    const trace::Content seen = peek(start, guard_size);
    if (seen != guard_) return describe_difference(seen, guard_, start);
  }
  return std::nullopt;
}

std::uint64_t Buffer::worth_watching(std::uint64_t size, std::uint64_t payload) {
  return std::min(size, payload + (4 << 20));
}

}  // namespace objwire::run
