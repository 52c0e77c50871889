// RDMA for a program that has its own HTTP, signing and access control. It speaks Core, over DC.
//
// A client offers a buffer, adds the offer's headers to its request, and hands back the response's head. A server
// hands over a request's headers, and gets the head of its response. Any thread may call a Client or a Server, many at
// once. An Offer belongs to one thread at a time.
#pragma once

#include <functional>
#include <memory>

#include "objwire/memory.hpp"
#include "objwire/types.hpp"

namespace objwire::transfer {

/// A buffer's checksum in base64, as S3's headers have it. With it, a client can compare what a GET has delivered with
/// the object's stored checksum (SUM-8), and a server can check a body that came over HTTP.
Result<std::string> compute_checksum(const Buffer& buffer, Checksum kind);

/// What the caller does next.
enum class Outcome {
  done,        ///< RDMA has carried the whole payload.
  read_body,   ///< The GET was declined, and the response is an ordinary one. Its body has the bytes.
  send_again,  ///< Send the request again, with the offer's new headers. This happens only a few times.
  use_http,    ///< Send the request again without the offer's headers, and with the payload if it is a PUT.
  refused,     ///< The response is an S3 error. Handle it as you would without RDMA.
};

struct Conclusion {
  Outcome outcome = Outcome::use_http;
  std::uint64_t bytes = 0;        ///< With `done`: the payload's length. A GET's bytes start the buffer.
  std::uint64_t object_size = 0;  ///< With `done`: the size of a GET's whole object.
  std::string reason;             ///< For a person: why it is not `done`.
};

/// A buffer that the server may access. The caller leaves the buffer alone until finish() has given any outcome but
/// `send_again`, or the offer has been destroyed. From then on no late packet can reach it. So if the request fails or
/// times out, just destroy the offer.
class Offer {
 public:
  Offer(Offer&&) noexcept;
  Offer& operator=(Offer&&) noexcept;
  ~Offer();

  /// Add these to the request, and sign them. A PUT goes with an empty body, `Content-Length: 0`, and no checksum of
  /// the caller's. Do not let the HTTP library send the request again by itself.
  const Headers& headers() const;
  /// Takes the head of the response. Header names may be in any case.
  Result<Conclusion> finish(int status, const Headers& response_headers);

 private:
  friend class Client;
  class Impl;
  explicit Offer(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

struct ClientConfig {
  RdmaConfig rdma;
  /// Offers PUTs before the endpoint has shown that it knows tokens. One that does not will store an empty object.
  bool assume_support = false;
};

/// For one endpoint. It remembers which devices work. An offer fails as `declined` if the request should simply go
/// over HTTP: there is no device, or the buffer is empty, is 4 GiB or more, or cannot be registered.
class Client {
 public:
  static Result<Client> create(const ClientConfig& config = {});

  /// For a GetObject with that Range header, or with none. A request with `partNumber` is not covered.
  Result<Offer> offer_get(const Buffer& to, const std::optional<Range>& range = std::nullopt);
  /// For a PutObject or an UploadPart. It is also `declined` until the endpoint has answered a GET's offer, unless
  /// `assume_support` is set.
  Result<Offer> offer_put(const Buffer& from, Checksum checksum = Checksum::crc32c);

 private:
  friend class Offer;
  struct Impl;
  explicit Client(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<Impl> impl_;
};

/// How to answer a request. By the time that a call returns one, the card has finished with the client's memory.
struct Answer {
  enum class Kind {
    /// RDMA has carried the payload. Respond with `status`, `headers`, your own headers such as the ETag, and an empty
    /// body. Commit a PUT first.
    rdma,
    /// Serve the request over HTTP as usual, and add `headers` to the response.
    http,
    /// Respond with `status`, `headers` and `body`. Discard what a PUT has written.
    error,
  };

  Kind kind = Kind::error;
  int status = 0;
  Headers headers;
  std::string body;    ///< An S3 error document.
  std::string reason;  ///< For the log: why it is not `rdma`.
};

/// The bytes of one version of an object that a GET selects.
struct Selection {
  std::uint64_t object_size = 0;
  std::optional<Range> range;  ///< It ends within the object. Without it, the whole object goes with status 200.
  /// Fills `to` from that offset in the object.
  std::function<Result<void>(std::uint64_t offset, std::span<std::byte> to)> read;
};

struct TokenInfo {
  std::uint64_t size = 0;  ///< Of the client's buffer, which for a PUT is the payload.
  std::string address;     ///< The client's GID, as an IP address. It is empty if the token has only a LID.
};

struct ServerConfig {
  RdmaConfig rdma;
  /// Each running transfer takes 2 MiB of this. Others wait briefly, and are then declined.
  std::uint64_t staging_memory = 256 << 20;
};

/// Call it for GetObject, PutObject and UploadPart only, and only once the request has passed every other check: its
/// signature, which has to cover the token, its permissions, its conditions, and that the object or upload exists.
/// The client takes a 403 or a 404 as a promise that its buffer was not touched. Header names may be in any case.
class Server {
 public:
  /// Without an RDMA device, it declines every token.
  static Result<Server> create(const ServerConfig& config = {});
  Server(Server&&) noexcept;
  Server& operator=(Server&&) noexcept;
  ~Server();

  /// For a limit on sizes or addresses. Nothing if there is no valid token, which the calls below deal with.
  static std::optional<TokenInfo> inspect(const Headers& request);

  Answer get(const Headers& request, const Selection& selection);
  /// `write` gets the payload in order. The answer is `rdma` only if the payload has matched the request's checksums.
  Answer put(const Headers& request, const std::function<Result<void>(std::span<const std::byte> piece)>& write);

 private:
  struct Impl;
  explicit Server(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace objwire::transfer
