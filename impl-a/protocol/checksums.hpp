// Checksums in S3's headers (spec/integrity.md).
#pragma once

#include <map>

#include "base/digest.hpp"
#include "base/message.hpp"
#include "objwire/storage.hpp"

namespace objwire::protocol {

inline constexpr const char* kChecksumPrefix = "x-amz-checksum-";
inline constexpr const char* kAlgorithmHeader = "x-amz-checksum-algorithm";
inline constexpr const char* kChecksumTypeHeader = "x-amz-checksum-type";
/// What is stored with a payload whose sender gave no checksum, as on S3.
inline constexpr Checksum kDefaultChecksum = Checksum::crc64nvme;

std::string header_for(Checksum kind);
/// Such as "ChecksumCRC32".
std::string element_for(Checksum kind);

/// Hashes a payload once for each kind that is needed, and compares with what the sender claimed.
class PayloadCheck {
 public:
  /// Before the payload: computes this kind, whether or not there is a claim.
  void compute(Checksum kind);
  /// Before the payload, or after it for a kind that was computed. `code` is the error's if the digests differ.
  Result<void> claim(Checksum kind, std::string raw, const char* code = "BadDigest");
  /// Takes the claims in Content-MD5 and x-amz-checksum-*. Fails with 400 if one cannot be read.
  Result<void> claim_all(const Headers& headers);

  void update(Bytes bytes);
  /// The raw digests. Fails with 400 if one differs from a claim.
  Result<std::map<Checksum, std::string>> finish();

 private:
  struct Claimed {
    Checksum kind;
    std::string raw;
    const char* code;
  };

  std::map<Checksum, Digest> digests_;
  std::vector<Claimed> claims_;
  bool started_ = false;
};

/// "COMPOSITE" or "FULL_OBJECT", for the checksum among an object's headers. Nothing if there is none.
std::optional<std::string> checksum_type_in(const Headers& stored);

/// The header value for a multipart object: the checksum of the whole (CRCs only), or that of the parts' checksums.
/// Nothing if a part lacks this kind.
std::optional<std::string> join_checksums(Checksum kind, bool full_object, const std::vector<PartInfo>& parts);

}  // namespace objwire::protocol
