// TCP with deadlines, and TLS where an address asks for it. Failures throw io::Error.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/tls.hpp"
#include "io/wait.hpp"

namespace objwire::io {

struct Address {
  std::string host;
  std::uint16_t port = 0;
  bool tls = false;
  std::string ca_file;  // Empty to trust the system's authorities.

  /// "HOST:PORT", with an IPv6 host in brackets.
  static Address parse(std::string_view text);
  /// "http://HOST[:PORT][/]", or https.
  static Address parse_url(std::string_view url);

  /// The host and port, as a Host header has them.
  std::string authority() const;
  std::string url() const { return (tls ? "https://" : "http://") + authority(); }
};

class Socket {
 public:
  explicit Socket(Fd fd);
  static Socket connect(const Address& address, Deadline deadline);
  /// Makes an accepted connection the server's end of TLS.
  void accept_tls(const TlsIdentity& identity, Deadline deadline) { tls_.emplace(descriptor(), identity, deadline); }

  void send(std::string_view bytes, Deadline deadline);
  /// Returns 0 at the end of the stream.
  std::size_t receive(std::span<char> space, Deadline deadline);
  /// Non-blocking forms of the two above. They return nothing if they would have to wait.
  std::optional<std::size_t> try_send(std::string_view bytes);
  std::optional<std::size_t> try_receive(std::span<char> space);
  /// Whether bytes or the end of the stream have arrived.
  bool readable(Deadline deadline) const;
  /// Whether the peer has closed its end.
  bool peer_closed() const;
  /// Ends both directions, and any wait of another thread.
  void shut_down();
  /// Ends only what we send.
  void end_sending();
  /// For poll(), whose result is meaningful only after a `try_` call has returned nothing.
  int descriptor() const { return fd_.get(); }

  std::string local_host() const;
  std::string peer_host() const;

 private:
  Fd fd_;
  std::optional<Tls> tls_;
};

class Listener {
 public:
  /// Port 0 picks a free one.
  explicit Listener(const Address& address);

  const Address& address() const { return address_; }
  /// Nothing at the deadline, or once shut down.
  std::optional<Socket> accept(Deadline deadline);
  void shut_down();

 private:
  Fd fd_;
  Address address_;
};

}  // namespace objwire::io
