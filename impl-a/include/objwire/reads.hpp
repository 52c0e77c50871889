// The types that batches and queues use for small reads.
#pragma once

#include "objwire/types.hpp"

namespace objwire {

inline constexpr std::size_t kMaxReadObjects = 256;
inline constexpr std::uint32_t kMaxReadLength = 1 << 20;

/// An object to read from. An empty string sets no condition.
struct ObjectVersion {
  ObjectName name;
  std::string version_id;
  std::string if_match;
};

/// What the server found. Every read of the object is of that one version.
struct ObjectState {
  int status = 0;  ///< The status that GetObject would get: 200 if readable. 0 if no read needed the object.
  std::uint64_t size = 0;
  std::string etag;
  bool operator==(const ObjectState&) const = default;
};

struct Read {
  std::uint64_t offset = 0;  ///< In the object.
  std::uint64_t at = 0;      ///< In the buffer.
  std::uint32_t length = 0;  ///< From 1 to kMaxReadLength.
  std::uint32_t object = 0;  ///< An index into the request's objects.
};

/// Unless it is `ok`, the contents of the read's destination are unspecified.
enum class ReadStatus : std::uint8_t {
  ok = 1,
  invalid,       ///< No such index, a bad length, or a destination outside the buffer.
  no_object,     ///< The object's status is not 200.
  out_of_range,  ///< The range does not end within the object.
  changed,       ///< The version has been replaced or deleted.
  failed,        ///< The server could not read its storage.
  ended = 128,   ///< Only in a kernel: the queue has been closed, has expired or has failed.
};

}  // namespace objwire
