#include "io/tls_identity.hpp"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <map>

#include "io/wait.hpp"

namespace objwire::io {
namespace {

using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

void require_openssl(bool succeeded) {
  if (!succeeded) throw Error("OpenSSL cannot make a certificate");
}

PrivateKey make_key() { return {EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free}; }

// With no `issuer`, the certificate is its own.
Certificate make_certificate(const char* name, EVP_PKEY* key, X509* issuer, EVP_PKEY* issuer_key,
                             const std::map<int, const char*>& extensions) {
  constexpr long day = 86'400;
  Certificate made(X509_new(), X509_free);
  require_openssl(made && key != nullptr);
  X509* own = made.get();
  if (issuer == nullptr) issuer = own;
  X509_set_version(own, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(own), issuer == own ? 1 : 2);
  X509_gmtime_adj(X509_getm_notBefore(own), -day);
  X509_gmtime_adj(X509_getm_notAfter(own), day);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(own), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
  X509_set_issuer_name(own, X509_get_subject_name(issuer));
  X509_set_pubkey(own, key);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, own, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value);
    require_openssl(extension != nullptr);
    X509_add_ext(own, extension, -1);
    X509_EXTENSION_free(extension);
  }
  require_openssl(X509_sign(own, issuer_key, EVP_sha256()) > 0);
  return made;
}

}  // namespace

// Strict verifiers want an authority that is not the server itself, and every one of these extensions.
TlsIdentity::TlsIdentity() : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  const PrivateKey authority_key = make_key();
  const PrivateKey key = make_key();
  const Certificate authority =
      make_certificate("objwire test authority", authority_key.get(), nullptr, authority_key.get(),
                       {{NID_basic_constraints, "critical,CA:TRUE"},
                        {NID_key_usage, "critical,keyCertSign"},
                        {NID_subject_key_identifier, "hash"}});
  const Certificate certificate = make_certificate("127.0.0.1", key.get(), authority.get(), authority_key.get(),
                                                   {{NID_subject_alt_name, "IP:127.0.0.1"},
                                                    {NID_ext_key_usage, "serverAuth"},
                                                    {NID_authority_key_identifier, "keyid"}});
  require_openssl(context_ && SSL_CTX_use_certificate(context(), certificate.get()) == 1 &&
                  SSL_CTX_use_PrivateKey(context(), key.get()) == 1);
  SSL_CTX_set_options(context(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new(BIO_s_mem()), BIO_free);
  require_openssl(pem && PEM_write_bio_X509(pem.get(), authority.get()) == 1);
  authority_.resize(BIO_ctrl_pending(pem.get()));
  BIO_read(pem.get(), authority_.data(), static_cast<int>(authority_.size()));
}

}  // namespace objwire::io
