#include "io/tls.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <map>

namespace objwire::io {
namespace {

std::string last_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "the connection closed";
}

// Loading the authorities is slow, so each file is read once.
SSL_CTX* context_for(const std::string& ca_file) {
  using Context = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;
  static std::mutex mutex;
  static std::map<std::string, Context> contexts;
  const std::lock_guard lock(mutex);
  if (const auto found = contexts.find(ca_file); found != contexts.end()) return found->second.get();

  Context context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context) throw Error("cannot set up TLS: " + last_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // HTTP's own framing shows a message that was cut short.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  if (ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), ca_file.c_str()) != 1) {
    throw Error(fmt::format("--ca-file: {} is not a readable file of PEM certificates", ca_file));
  }
  return contexts.emplace(ca_file, std::move(context)).first->second.get();
}

std::string why_refused(const SSL* ssl, const std::string& host) {
  const long verdict = SSL_get_verify_result(ssl);
  if (verdict == X509_V_OK) return fmt::format("TLS failed ({}): if it speaks plain HTTP, use http://", last_error());
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
    return fmt::format("its certificate is not for {}: use a name that the certificate lists", host);
  const bool dated = verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
  return fmt::format("its certificate is not trusted ({}): {}", X509_verify_cert_error_string(verdict),
                     dated ? "renew it, or check this machine's clock" : "give its authority with --ca-file");
}

}  // namespace

Tls::Tls(int fd, const std::string& host, const std::string& ca_file, Deadline deadline)
    : ssl_(SSL_new(context_for(ca_file)), SSL_free) {
  SSL* ssl = ssl_.get();
  if (ssl == nullptr || SSL_set_fd(ssl, fd) != 1) throw Error("cannot set up TLS: " + last_error());
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1;
  if (!is_address && (SSL_set1_host(ssl, host.c_str()) != 1 || SSL_set_tlsext_host_name(ssl, host.c_str()) != 1))
    throw Error(host + " cannot be the name of a TLS server");
  SSL_set_connect_state(ssl);
  if (!shake_hands(fd, deadline)) throw Error(why_refused(ssl, host));
}

Tls::Tls(int fd, const TlsIdentity& identity, Deadline deadline) : ssl_(SSL_new(identity.context()), SSL_free) {
  if (!ssl_ || SSL_set_fd(ssl_.get(), fd) != 1) throw Error("cannot set up TLS: " + last_error());
  SSL_set_accept_state(ssl_.get());
  if (!shake_hands(fd, deadline)) throw Error("TLS failed: " + last_error());
}

bool Tls::shake_hands(int fd, Deadline deadline) {
  while (true) {
    ERR_clear_error();
    const int error = SSL_get_error(ssl_.get(), SSL_do_handshake(ssl_.get()));
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return error == SSL_ERROR_NONE;
    if (!wait_for_fd(fd, error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline))
      throw TimedOut("the TLS handshake did not end in time: if it speaks plain HTTP, use http://");
  }
}

std::optional<std::size_t> Tls::outcome(int result, std::size_t count) {
  switch (SSL_get_error(ssl_.get(), result)) {
    case SSL_ERROR_NONE: return count;
    case SSL_ERROR_ZERO_RETURN: return 0;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE: return std::nullopt;
    case SSL_ERROR_SYSCALL: fail("the connection broke");
    default: throw Error("the connection broke: " + last_error());
  }
}

std::optional<std::size_t> Tls::send(std::string_view bytes) {
  ERR_clear_error();
  std::size_t count = 0;
  const int result = SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &count);
  const auto sent = outcome(result, count);
  if (sent == 0U) throw Error("the connection broke: the peer has closed it");
  return sent;
}

std::optional<std::size_t> Tls::receive(std::span<char> space) {
  ERR_clear_error();
  std::size_t count = 0;
  const int result = SSL_read_ex(ssl_.get(), space.data(), space.size(), &count);
  return outcome(result, count);
}

bool Tls::has_pending() const { return SSL_pending(ssl_.get()) > 0; }

}  // namespace objwire::io
