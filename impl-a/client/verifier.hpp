// Comparing a whole object with the checksum that the server has stored for it (SUM-8).
#pragma once

#include "base/digest.hpp"
#include "client/context.hpp"

namespace objwire::client {

inline constexpr const char* kChecksumModeHeader = "x-amz-checksum-mode";

class Verifier {
 public:
  /// `get` is a GET of the version in hand, and `first` the response to the first one, which covered the object if
  /// `whole`. Nothing if the server has no checksum to give.
  static Result<std::optional<Verifier>> create(Job& job, const Request& get, const ResponseHead& first, bool whole);
  Verifier(Job& job, Request head, Checksum kind, std::string stored, bool composite);

  /// Takes the object's bytes in order.
  Result<void> update(Bytes bytes);
  /// Fails if they differ. False if the checksum is of parts whose lengths the server does not give.
  Result<bool> finish();

 private:
  Result<void> next_part();

  Job& job_;
  Request head_;
  Checksum kind_;
  std::string stored_;  ///< As in the header.
  bool composite_;      ///< Whether it is, or may be, the checksum of the parts' checksums.
  std::optional<Digest> whole_;
  std::optional<Digest> part_;
  std::string part_digests_;
  std::uint32_t parts_ = 0;
  std::uint64_t left_in_part_ = 0;
  bool parts_unknown_ = false;
};

}  // namespace objwire::client
