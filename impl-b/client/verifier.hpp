// Holds an object's bytes to its stored checksum: spec/integrity.md, "Verifying a GET" (SUM-8).
#pragma once

#include "base/digest.hpp"
#include "client/requester.hpp"
#include "protocol/checksum.hpp"

namespace b {

/// Accepts any bytes if the server has no checksum, or has a composite one and does not give the lengths of parts.
class Verifier {
 public:
  /// One version of an object.
  struct Subject {
    Request request;  ///< A GET of it, with the caller's headers.
    std::string etag;
    uint64_t size = 0;
    /// Those of the answer to a HEAD or a whole GET that asked for the checksum, which spare a HEAD.
    std::optional<Headers> headers;
  };

  /// Asks the server for what it needs. Throws a Failure, with status 412 if the object has been replaced.
  Verifier(const Requester& requester, const Subject& subject, const Deadline& deadline);
  /// Takes the object's next bytes.
  void update(std::string_view bytes);
  /// Call it once, after the last byte. Throws a Failure if the checksum differs.
  void finish();

 private:
  void end_parts();

  std::optional<StoredChecksum> stored_;
  std::optional<Digest> whole_;
  std::vector<uint64_t> part_lengths_;  // What is yet to come of each. Empty unless the parts are checked.
  size_t part_ = 0;
  std::optional<Digest> of_part_;
  std::string part_digests_;
};

}  // namespace b
