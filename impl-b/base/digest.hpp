// Hashes, checksums and random numbers.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace b {

/// The checksums of spec/integrity.md.
inline constexpr std::array<std::string_view, 6> checksum_names = {"crc32", "crc32c", "crc64nvme",
                                                                   "sha1",  "sha256", "md5"};

/// The header that carries the checksum `name`.
std::string checksum_header(std::string_view name);
/// The checksum that an x-amz-checksum-* header carries; none for any other header.
std::optional<std::string_view> checksum_in(std::string_view header);

/// A running digest of one of `checksum_names`. Any other name throws std::invalid_argument.
class Digest {
 public:
  explicit Digest(std::string_view name);
  void update(std::string_view bytes);
  /// The raw digest, with a CRC's most significant byte first. Call it once.
  std::string finish();
  size_t size() const;

 private:
  std::string name_;
  uint64_t crc_ = 0;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
};

std::string digest_of(std::string_view name, std::string_view bytes);
/// The CRC of two runs of bytes laid end to end, from the raw CRC of each. `name` is one of the CRCs.
std::string combine_crcs(std::string_view name, std::string_view first, std::string_view second,
                         uint64_t second_length);
std::string sha256_hex(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
/// Compares in a time that does not depend on the contents.
bool same_secret(std::string_view left, std::string_view right);

uint64_t random_number();
/// 128 random bits, in hexadecimal.
std::string random_name();

}  // namespace b
