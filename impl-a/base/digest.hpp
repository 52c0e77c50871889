// Checksums and message digests. Every result is raw bytes, most significant first.
#pragma once

#include <array>
#include <memory>

#include "base/bytes.hpp"
#include "objwire/types.hpp"

struct evp_md_ctx_st;

namespace objwire {

inline constexpr std::array kChecksums = {Checksum::crc32, Checksum::crc32c, Checksum::crc64nvme,
                                          Checksum::sha1,  Checksum::sha256, Checksum::md5};

/// The name is in lower case, such as "crc32c".
std::string_view name_of(Checksum kind);
/// Takes either case.
std::optional<Checksum> checksum_named(std::string_view name);
std::size_t digest_size(Checksum kind);

class Digest {
 public:
  explicit Digest(Checksum kind);
  void update(Bytes bytes);
  /// Ends the digest's use.
  std::string finish();

 private:
  Checksum kind_;
  std::uint64_t crc_ = 0;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string digest_of(Checksum kind, std::string_view data);
inline std::string sha256_hex(std::string_view data) { return to_hex(digest_of(Checksum::sha256, data)); }
std::string hmac_sha256(std::string_view key, std::string_view data);
/// Takes the same time wherever they differ.
bool secrets_equal(std::string_view a, std::string_view b);

}  // namespace objwire
