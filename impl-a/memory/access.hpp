// The only place where the CPU touches a caller's buffer. Memory of another kind is staged through the host.
#pragma once

#include <functional>

#include "base/bytes.hpp"
#include "base/deadline.hpp"
#include "base/digest.hpp"
#include "objwire/memory.hpp"

namespace objwire::memory {

/// Refuses a null or wrapping buffer, or one that is not of its kind.
Result<void> validate(const Buffer& buffer);

/// Comes between a card's writes to the buffer and its return to the caller.
inline Result<void> flush(const Buffer& buffer) {
  return buffer.kind && buffer.size > 0 ? buffer.kind->flush(buffer.data) : Result<void>();
}

/// `length` bytes from `offset`, which the caller has checked.
inline Buffer slice(const Buffer& buffer, std::uint64_t offset, std::uint64_t length) {
  return {static_cast<std::byte*>(buffer.data) + offset, length, buffer.kind};
}

inline std::uint64_t address_of(const Buffer& buffer) { return reinterpret_cast<std::uintptr_t>(buffer.data); }
bool contains(const Buffer& outer, const Buffer& inner);

/// Shows the buffer's bytes to `visit`, a piece at a time and in order.
Result<void> read(const Buffer& buffer, const std::function<Result<void>(Bytes)>& visit);

/// The buffer's raw checksum. It fails if the deadline passes.
Result<std::string> checksum(const Buffer& buffer, Checksum kind, const Deadline& deadline);

/// Fills the buffer from its start until it is full or `produce` yields no bytes. Returns the count.
Result<std::uint64_t> fill(const Buffer& buffer, const std::function<Result<std::size_t>(MutableBytes)>& produce);

}  // namespace objwire::memory
