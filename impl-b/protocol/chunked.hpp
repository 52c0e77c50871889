// The aws-chunked coding, in which stock clients send a payload with a signature on each chunk, or a checksum after
// the last. It is S3's own, and lies inside any Transfer-Encoding. No token request has it (OPS-5).
#pragma once

#include "base/digest.hpp"
#include "protocol/sigv4.hpp"

namespace b {

/// Names the checksum header that follows the payload.
inline constexpr std::string_view trailer_header = "x-amz-trailer";

bool is_aws_chunked(const Request& request);
/// Takes aws-chunked out of Content-Encoding. An object never keeps it.
void remove_aws_chunked(Headers& headers);

/// Every call throws an S3Error for bad input. A payload is not to be trusted until finish() has returned.
class ChunkDecoder {
 public:
  /// Rewrites `request` to describe the payload, and not its coding.
  ChunkDecoder(Request& request, Authenticated proof);
  /// Consumes the start of `bytes`, and returns the payload in it, if any.
  std::string_view take(std::string_view& bytes);
  /// Returns the trailer.
  Headers finish();

 private:
  enum class Place { size_line, data, end_of_data, trailer };

  void begin_chunk(std::string_view line);
  void end_chunk();
  void read_trailer(std::string_view line);
  void check_signature(std::string_view kind, std::string_view hashes, const std::string& claimed);

  Authenticated proof_;  // Its signature is the latest in the chain.
  bool signed_ = false;
  std::optional<std::string> trailer_name_;
  uint64_t payload_left_ = 0;

  Place place_ = Place::size_line;
  std::string line_;
  size_t framing_bytes_ = 0;  // Since the last payload.
  uint64_t chunk_left_ = 0;
  Digest chunk_hash_{"sha256"};
  std::string chunk_signature_;
  Headers trailer_;
  std::string trailer_signature_;
};

/// Codes a payload with unsigned chunks and a trailer.
class ChunkEncoder {
 public:
  /// Rewrites `request`, which has a valid x-amz-trailer, to describe the coded body.
  explicit ChunkEncoder(Request& request);
  std::string encode(std::string_view payload);
  /// The end of the body.
  std::string finish(const Headers& trailer) const;

 private:
  std::string trailer_name_;
  uint64_t payload_left_;
  uint64_t chunk_left_ = 0;
};

}  // namespace b
