#include "base/digest.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"

namespace b {
namespace {

const unsigned char* raw(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

constexpr uint64_t nvme_polynomial = 0x9a6c9329ac4bc9b5;

// ISA-L has this polynomial only from version 2.32.
uint64_t crc64_nvme(uint64_t crc, std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<uint64_t, 256> rows{};
    for (uint64_t i = 0; i < rows.size(); ++i) {
      rows[i] = i;
      for (int bit = 0; bit < 8; ++bit) rows[i] = rows[i] >> 1 ^ (rows[i] & 1 ? nvme_polynomial : 0);
    }
    return rows;
  }();
  crc = ~crc;
  for (const unsigned char byte : bytes) crc = table[(crc ^ byte) & 255] ^ crc >> 8;
  return ~crc;
}

uint32_t crc32c(uint32_t crc, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto piece = bytes.substr(0, 1 << 30);  // ISA-L takes an int.
    crc = ~crc32_iscsi(const_cast<unsigned char*>(raw(piece)), static_cast<int>(piece.size()), ~crc);
    bytes.remove_prefix(piece.size());
  }
  return crc;
}

uint64_t from_big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

std::string to_big_endian(uint64_t value, size_t size) {
  std::string out(size, '\0');
  for (size_t i = 0; i < size; ++i) out[i] = static_cast<char>(value >> 8 * (size - 1 - i));
  return out;
}

}  // namespace

std::string checksum_header(std::string_view name) {
  return name == "md5" ? "Content-MD5" : fmt::format("x-amz-checksum-{}", name);
}

std::optional<std::string_view> checksum_in(std::string_view header) {
  for (const auto name : checksum_names) {
    if (lower(header) == checksum_header(name)) return name;
  }
  return std::nullopt;
}

Digest::Digest(std::string_view name) : name_(name), hash_(nullptr, EVP_MD_CTX_free) {
  if (std::ranges::count(checksum_names, name) == 0) throw std::invalid_argument("unknown checksum " + name_);
  if (name.starts_with("crc")) return;
  hash_.reset(EVP_MD_CTX_new());
  if (!hash_ || EVP_DigestInit(hash_.get(), EVP_get_digestbyname(name_.c_str())) != 1) {
    throw std::runtime_error("OpenSSL does not provide " + name_);
  }
}

void Digest::update(std::string_view bytes) {
  if (hash_) {
    EVP_DigestUpdate(hash_.get(), bytes.data(), bytes.size());
  } else if (name_ == "crc32") {
    crc_ = crc32_gzip_refl(static_cast<uint32_t>(crc_), raw(bytes), bytes.size());
  } else if (name_ == "crc32c") {
    crc_ = crc32c(static_cast<uint32_t>(crc_), bytes);
  } else {
    crc_ = crc64_nvme(crc_, bytes);
  }
}

size_t Digest::size() const {
  if (hash_) return EVP_MD_CTX_size(hash_.get());
  return name_ == "crc64nvme" ? 8 : 4;
}

std::string Digest::finish() {
  if (!hash_) return to_big_endian(crc_, size());
  std::string out(size(), '\0');
  EVP_DigestFinal(hash_.get(), reinterpret_cast<unsigned char*>(out.data()), nullptr);
  return out;
}

std::string digest_of(std::string_view name, std::string_view bytes) {
  Digest digest(name);
  digest.update(bytes);
  return digest.finish();
}

// Appending n bytes multiplies a CRC by x^(8n), modulo its polynomial. These CRCs are reflected: the top bit is x^0.
std::string combine_crcs(std::string_view name, std::string_view first, std::string_view second,
                         uint64_t second_length) {
  const uint64_t polynomial = name == "crc32" ? 0xedb88320 : name == "crc32c" ? 0x82f63b78 : nvme_polynomial;
  const size_t size = Digest(name).size();
  const uint64_t one = uint64_t{1} << (8 * size - 1);
  const auto multiply = [&](uint64_t left, uint64_t right) {
    uint64_t product = 0;
    for (uint64_t term = one; term != 0; term >>= 1) {
      if (left & term) product ^= right;
      right = right >> 1 ^ (right & 1 ? polynomial : 0);
    }
    return product;
  };
  uint64_t crc = from_big_endian(first);
  for (uint64_t power = one >> 8; second_length > 0; second_length >>= 1) {
    if (second_length & 1) crc = multiply(crc, power);
    power = multiply(power, power);
  }
  return to_big_endian(crc ^ from_big_endian(second), size);
}

std::string sha256_hex(std::string_view bytes) { return to_hex(digest_of("sha256", bytes)); }

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string out(32, '\0');
  if (!HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), raw(bytes), bytes.size(),
            reinterpret_cast<unsigned char*>(out.data()), nullptr)) {
    throw std::runtime_error("OpenSSL does not provide HMAC-SHA-256");
  }
  return out;
}

bool same_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

uint64_t random_number() {
  uint64_t value = 0;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&value), sizeof value) != 1) {
    throw std::runtime_error("OpenSSL has no random numbers");
  }
  return value;
}

std::string random_name() { return fmt::format("{:016x}{:016x}", random_number(), random_number()); }

}  // namespace b
