#include "base/digest.hpp"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <system_error>

#include "base/crc.hpp"
#include "base/text.hpp"

namespace objwire {
namespace {

void require(bool done) {
  if (!done) throw std::system_error(std::make_error_code(std::errc::not_supported), "OpenSSL refused a digest");
}

// Looking an algorithm up takes OpenSSL longer than signing a request with it, so these two are kept.
const EVP_MD* sha256() {
  static const EVP_MD* const method = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return method;
}

EVP_MAC_CTX* hmac_context() {
  static EVP_MAC* const method = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  thread_local std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)> kept(nullptr, EVP_MAC_CTX_free);
  if (kept) return kept.get();
  decltype(kept) made(method ? EVP_MAC_CTX_new(method) : nullptr, EVP_MAC_CTX_free);
  char digest[] = "SHA256";
  const OSSL_PARAM settings[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0), OSSL_PARAM_END};
  require(made && EVP_MAC_CTX_set_params(made.get(), settings) == 1);
  return (kept = std::move(made)).get();
}

const unsigned char* in(std::string_view text) {
  // To EVP_MAC_init, a null key means the previous one.
  return reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data());
}

}  // namespace

std::string_view name_of(Checksum kind) {
  constexpr std::string_view kNames[] = {"crc32", "crc32c", "crc64nvme", "sha1", "sha256", "md5", "none"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::optional<Checksum> checksum_named(std::string_view name) {
  for (Checksum kind : kChecksums) {
    if (name_of(kind) == to_lower(name)) return kind;
  }
  return std::nullopt;
}

std::size_t digest_size(Checksum kind) {
  constexpr std::size_t kSizes[] = {4, 4, 8, 20, 32, 16, 0};
  return kSizes[static_cast<std::size_t>(kind)];
}

Digest::Digest(Checksum kind) : kind_(kind), context_(is_crc(kind) ? nullptr : EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (is_crc(kind)) return;
  const EVP_MD* method = kind == Checksum::md5 ? EVP_md5() : kind == Checksum::sha1 ? EVP_sha1() : sha256();
  require(context_ && EVP_DigestInit_ex(context_.get(), method, nullptr) == 1);
}

void Digest::update(Bytes bytes) {
  if (context_) {
    require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  } else {
    crc_ = extend_crc(kind_, crc_, bytes);
  }
}

std::string Digest::finish() {
  if (!context_) return to_big_endian(crc_, digest_size(kind_));
  std::string raw(digest_size(kind_), '\0');
  require(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(raw.data()), nullptr) == 1);
  return raw;
}

std::string digest_of(Checksum kind, std::string_view data) {
  Digest digest(kind);
  digest.update(bytes_of(data));
  return digest.finish();
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  std::string raw(digest_size(Checksum::sha256), '\0');
  EVP_MAC_CTX* context = hmac_context();
  std::size_t size = 0;
  require(EVP_MAC_init(context, in(key), key.size(), nullptr) == 1 &&
          EVP_MAC_update(context, in(data), data.size()) == 1 &&
          EVP_MAC_final(context, reinterpret_cast<unsigned char*>(raw.data()), &size, raw.size()) == 1);
  return raw;
}

bool secrets_equal(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace objwire
