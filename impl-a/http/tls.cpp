#include "http/tls.hpp"

#include <boost/asio/ip/address.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <boost/asio/ssl/stream.hpp>

#include "http/asio.hpp"

namespace objwire::http {
namespace {

namespace ssl = asio::ssl;

// Asio writes one TLS record at a time. A system call for each would cost more than the encryption.
constexpr std::size_t kWriteBatch = 128 * kKiB;

// Presents a Stream to Asio, so that all waiting, and so every deadline, stays with that stream.
struct LowerLayer {
  using lowest_layer_type = LowerLayer;
  using executor_type = asio::io_context::executor_type;

  std::unique_ptr<Stream> plain;
  Deadline deadline;
  std::optional<Error> failure;  ///< Why the current call failed, if this layer was the cause.
  std::string unsent;

  Result<void> flush() {
    auto written = unsent.empty() ? Result<void>() : plain->write(bytes_of(unsent), deadline);
    unsent.clear();
    return written;
  }

  LowerLayer& lowest_layer() { return *this; }
  executor_type get_executor() { return shared_context().get_executor(); }

  template <typename Buffers>
  std::size_t read_some(const Buffers& buffers, ErrorCode& code) {
    if (const auto flushed = flush(); !flushed) return refuse(flushed.error(), code);
    const asio::mutable_buffer to = *asio::buffer_sequence_begin(buffers);
    const auto count = plain->read_some({static_cast<std::byte*>(to.data()), to.size()}, deadline);
    if (!count) return refuse(count.error(), code);
    code = *count == 0 ? asio::error::eof : ErrorCode();
    return *count;
  }

  template <typename Buffers>
  std::size_t write_some(const Buffers& buffers, ErrorCode& code) {
    const asio::const_buffer from = *asio::buffer_sequence_begin(buffers);
    unsent.append(static_cast<const char*>(from.data()), from.size());
    const auto flushed = unsent.size() < kWriteBatch ? Result<void>() : flush();
    if (!flushed) return refuse(flushed.error(), code);
    code = {};
    return from.size();
  }

  std::size_t refuse(const Error& error, ErrorCode& code) {
    failure = error;
    code = asio::error::operation_aborted;
    return 0;
  }
};

class TlsStream final : public Stream {
 public:
  TlsStream(std::unique_ptr<Stream> plain, ssl::context& context, const std::string& host)
      : plain_(*plain), stream_(LowerLayer{std::move(plain)}, context), is_server_(host.empty()) {
    if (is_server_) return;
    stream_.set_verify_mode(ssl::verify_peer);
    stream_.set_verify_callback(ssl::host_name_verification(host));
    ErrorCode not_numeric;
    asio::ip::make_address(host, not_numeric);
    if (not_numeric) SSL_set_tlsext_host_name(stream_.native_handle(), host.c_str());
  }

  Result<std::size_t> read_some(MutableBytes to, const Deadline& deadline) override {
    if (ended_) return plain_.read_some(to, deadline);
    TRY(begin(deadline));
    ErrorCode code;
    const std::size_t count = stream_.read_some(asio::buffer(to.data(), to.size()), code);
    TRY(finish(code == asio::error::eof ? ErrorCode() : code));
    return count;
  }

  Result<void> write(Bytes bytes, const Deadline& deadline) override {
    TRY(begin(deadline));
    ErrorCode code;
    asio::write(stream_, asio::buffer(bytes.data(), bytes.size()), code);
    return finish(code);
  }

  void end_writing() override {
    ended_ = true;
    if (handshake_ && *handshake_ && begin(Deadline::after(std::chrono::seconds(1)))) {
      // Otherwise Asio would wait for the peer to end its side too.
      SSL_set_shutdown(stream_.native_handle(), SSL_RECEIVED_SHUTDOWN);
      ErrorCode code;
      stream_.shutdown(code);
      std::ignore = finish(code);
    }
    plain_.end_writing();
  }

  void interrupt() override { plain_.interrupt(); }

  bool readable() override {
    SSL* ssl = stream_.native_handle();
    return SSL_has_pending(ssl) == 1 || BIO_ctrl_pending(SSL_get_rbio(ssl)) > 0 || plain_.readable();
  }

 private:
  Result<void> begin(const Deadline& deadline) {
    stream_.next_layer().deadline = deadline;
    stream_.next_layer().failure.reset();
    if (!handshake_) {
      ErrorCode code;
      stream_.handshake(is_server_ ? ssl::stream_base::server : ssl::stream_base::client, code);
      handshake_ = finish(code);
    }
    return *handshake_;
  }

  // Sends what the call has written, which after a failure may be an alert.
  Result<void> finish(const ErrorCode& code) {
    auto flushed = stream_.next_layer().flush();
    if (!code) return flushed;
    if (code.category() == asio::error::get_ssl_category()) {
      return fail(ErrorKind::protocol, "TLS failed: {}", code.message());
    }
    return stream_.next_layer().failure.value_or(
        fail(ErrorKind::network, "the peer closed the connection without ending TLS"));
  }

  Stream& plain_;
  ssl::stream<LowerLayer> stream_;
  const bool is_server_;
  std::optional<Result<void>> handshake_;
  bool ended_ = false;
};

}  // namespace

TlsContext::TlsContext() : context_(std::make_shared<ssl::context>(ssl::context::tls)) {
  SSL_CTX_set_min_proto_version(context_->native_handle(), TLS1_2_VERSION);
}

Result<TlsContext> TlsContext::for_client(const std::string& ca_file) try {
  TlsContext tls;
  ca_file.empty() ? tls.context_->set_default_verify_paths() : tls.context_->load_verify_file(ca_file);
  return tls;
} catch (const boost::system::system_error& error) {
  return fail(ErrorKind::invalid_argument, "cannot load trusted certificates {}: {}", ca_file, error.code().message());
}

Result<TlsContext> TlsContext::for_server(const std::string& certificate_file, const std::string& key_file) {
  const auto unusable = [&](const std::string& reason) {
    return fail(ErrorKind::invalid_argument, "cannot use the certificate '{}' with the key '{}': {}", certificate_file,
                key_file, reason);
  };
  try {
    TlsContext tls;
    tls.context_->use_certificate_chain_file(certificate_file);
    tls.context_->use_private_key_file(key_file, ssl::context::pem);
    if (SSL_CTX_check_private_key(tls.context_->native_handle()) != 1) return unusable("they do not match");
    return tls;
  } catch (const boost::system::system_error& error) {
    return unusable(error.code().message());
  }
}

Result<std::unique_ptr<Stream>> TlsContext::wrap(std::unique_ptr<Stream> plain, const std::string& host) const try {
  return std::make_unique<TlsStream>(std::move(plain), *context_, host);
} catch (const boost::system::system_error& error) {
  return fail(ErrorKind::system, "cannot start TLS: {}", error.code().message());
}

}  // namespace objwire::http
