#include "digest.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "http.hpp"

namespace {

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::string digest(const EVP_MD* kind, std::string_view bytes) {
  unsigned char result[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), result, &size, kind, nullptr) != 1) throw S3Error{500, "InternalError"};
  return {result, result + size};
}

}  // namespace

std::string md5(std::string_view bytes) { return digest(EVP_md5(), bytes); }

std::string sha256(std::string_view bytes) { return digest(EVP_sha256(), bytes); }

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  unsigned char result[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  const int key_size = static_cast<int>(key.size());
  if (HMAC(EVP_sha256(), key.data(), key_size, unsigned_bytes(bytes), bytes.size(), result, &size) == nullptr) {
    throw S3Error{500, "InternalError"};
  }
  return {result, result + size};
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {digits[byte / 16], digits[byte % 16]};
  return text;
}

std::string to_base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  auto* const destination = reinterpret_cast<unsigned char*>(text.data());
  text.resize(EVP_EncodeBlock(destination, unsigned_bytes(bytes), static_cast<int>(bytes.size())));
  return text;
}
