// The checksum that a server has stored for an object: spec/integrity.md, "Verifying a GET".
#pragma once

#include "base/message.hpp"

namespace b {

inline constexpr std::string_view checksum_mode_header = "x-amz-checksum-mode";
inline constexpr std::string_view checksum_type_header = "x-amz-checksum-type";
inline constexpr std::string_view checksum_algorithm_header = "x-amz-checksum-algorithm";

struct StoredChecksum {
  std::string_view name;  ///< One of `checksum_names`.
  std::string digest;     ///< Raw.
  bool composite = false;
  /// Garage gives a composite checksum with no "-N" and no type, so that it looks like one of the whole object.
  bool may_be_composite = false;
  /// How many parts the object has, by the checksum's "-N" or else by the ETag's. 0 if neither says.
  uint64_t parts = 0;

  /// From the answer to a HEAD or a whole GET. None if it has no checksum. Throws a Failure if that is unreadable.
  static std::optional<StoredChecksum> parse(const Headers& headers);
};

}  // namespace b
