// A certificate for a TLS server on 127.0.0.1, from an authority that is made for it alone.
#pragma once

#include <memory>
#include <string>

struct ssl_ctx_st;

namespace objwire::io {

class TlsIdentity {
 public:
  /// Makes new keys, which never leave this process. Throws io::Error.
  TlsIdentity();

  /// The authority's certificate, as PEM. A client that trusts it accepts this server.
  const std::string& authority() const { return authority_; }
  ssl_ctx_st* context() const { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
  std::string authority_;
};

}  // namespace objwire::io
