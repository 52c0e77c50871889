// TLS on a socket that does not block. Failures throw io::Error.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/tls_identity.hpp"
#include "io/wait.hpp"

struct ssl_st;

namespace objwire::io {

class Tls {
 public:
  /// Does the client's handshake, and checks that the certificate is valid for `host`. An empty `ca_file` trusts the
  /// system's authorities.
  Tls(int fd, const std::string& host, const std::string& ca_file, Deadline deadline);
  /// Does the server's handshake.
  Tls(int fd, const TlsIdentity& identity, Deadline deadline);

  /// These return nothing if they would block. `receive` returns 0 at the end of the stream.
  std::optional<std::size_t> send(std::string_view bytes);
  std::optional<std::size_t> receive(std::span<char> space);
  /// Whether bytes have been decrypted and not yet received.
  bool has_pending() const;

 private:
  /// Returns whether both ends agreed.
  bool shake_hands(int fd, Deadline deadline);
  std::optional<std::size_t> outcome(int result, std::size_t count);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace objwire::io
