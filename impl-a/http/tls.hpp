// TLS 1.2 or later, over another stream.
#pragma once

#include <memory>

#include "http/stream.hpp"

namespace boost::asio::ssl {
class context;
}

namespace objwire::http {

class TlsContext {
 public:
  /// Trusts the certificates in `ca_file`, or the system's if that is empty.
  static Result<TlsContext> for_client(const std::string& ca_file);
  static Result<TlsContext> for_server(const std::string& certificate_file, const std::string& key_file);

  /// The handshake happens at the first read or write. A client passes the `host` that the certificate must name.
  Result<std::unique_ptr<Stream>> wrap(std::unique_ptr<Stream> plain, const std::string& host = "") const;

 private:
  TlsContext();

  std::shared_ptr<boost::asio::ssl::context> context_;
};

}  // namespace objwire::http
