// An S3 client that moves payloads by RDMA where it can.
//
// Threads: any thread may call a Client, many at once. get() and put() run on the caller's thread; the start_ forms
// run each call on a thread of its own, which also runs its callbacks. Callbacks must not throw. The
// callbacks in ClientConfig can be called from other threads too.
//
// Buffers: a call owns its buffer until it ends. Then, whatever the result, no late packet can reach it. After a failed
// GET its contents are unspecified.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <variant>

#include "objwire/memory.hpp"
#include "objwire/queue.hpp"

namespace objwire {

struct ClientConfig {
  std::string endpoint;  ///< Such as "http://127.0.0.1:9000".
  std::string region = "us-east-1";
  /// The client calls this before every request, from many threads at once.
  std::function<Result<Credentials>()> credentials;
  std::string ca_file;  ///< For HTTPS: certificates to trust, in place of the system's.

  RdmaConfig rdma;
  Extensions extensions;
  /// Whether a payload may go over HTTP when RDMA cannot carry it. Setting this to false implies `assume_support`.
  bool fallback = true;
  /// Sends a token with PutObject before the endpoint has shown that it supports tokens. A server that does not support
  /// them may store an empty object.
  bool assume_support = false;

  /// Larger transfers are split into ranges or parts. Most servers want parts of at least 5 MiB.
  std::uint64_t part_size = 256 << 20;
  /// How long the server may be silent. A request gets a second more for each 8 MiB that the server has to move.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  /// Starting a call beyond this many fails as `busy`.
  std::size_t max_calls = 256;

  /// The most times that a request is tried if it meets transient failures. 1 turns retries off.
  unsigned max_attempts = 5;
  /// How many ranges or parts of one call are in flight at once, up to 64. They are spread over the devices. With a
  /// Sink or a Source, the client holds that many pieces. 0 means 4 on one device for a Buffer, and otherwise 1.
  unsigned parallel = 0;
  /// Puts the bucket's name in the host name, as in https://BUCKET.s3.example.com/KEY, and not in the path.
  bool virtual_host = false;
  /// Gets a line for each request, retry, change of route and fallback. No line holds a secret or a token.
  LogHook log;
};

struct GetRequest {
  ObjectName name;
  std::optional<Range> range;     ///< It may run past the object's end.
  std::uint32_t part_number = 0;  ///< Instead of a range; 0 for none.
  std::string version_id;
  Headers headers;  ///< Such as if-match.
  /// Fails a GET of a whole object unless the bytes match the checksum that the server has stored. It reads the whole
  /// buffer, and may need HEAD requests. Report::verified says whether there was a checksum to compare with.
  bool verify = false;
};

struct PutRequest {
  ObjectName name;
  Headers headers;  ///< Such as content-type, x-amz-meta-* and if-none-match.
  Checksum checksum = Checksum::crc32c;
  /// The whole payload's checksum of that kind, in base64, if the caller has it. The client then does not read the
  /// payload, which spares a GPU's buffer a copy. For an upload in parts, it has to be one of the CRCs.
  std::string checksum_value;
};

struct ListRequest {
  std::string bucket;
  std::string prefix;
  std::string delimiter;
  std::string continuation;  ///< The previous page's `continuation`, or empty for the first page.
  unsigned limit = 1000;
};

struct ListPage {
  std::vector<ObjectInfo> objects;  ///< Each with its key, size, ETag and time.
  std::vector<std::string> common_prefixes;
  std::string continuation;  ///< Empty on the last page.
};

struct BatchRequest {
  std::vector<ObjectVersion> objects;  ///< At most kMaxReadObjects.
  /// Any number of reads, whose destinations must not overlap. The batch is fastest if the destinations lie end to end,
  /// in this order.
  std::vector<Read> reads;
};

/// Takes an object a piece at a time, in order. The client holds one piece, of at most 32 MiB.
using Sink = std::function<Result<void>(std::span<const std::byte> piece)>;

/// Gives an object a piece at a time. The client holds one piece, of at most 32 MiB or a 10,000th of `size`.
struct Source {
  std::uint64_t size = 0;
  std::function<Result<void>(std::uint64_t offset, std::span<std::byte> to)> read;
  /// For a stream whose size is not known, set this instead of the two members above. It fills in the next bytes and
  /// returns their count, or 0 at the end of the stream.
  std::function<Result<std::size_t>(std::span<std::byte> to)> read_next;
};

using Destination = std::variant<Buffer, Sink>;
using Origin = std::variant<Buffer, Source>;

/// The result of a successful call.
struct Report {
  std::uint64_t rdma_bytes = 0;
  std::uint64_t http_bytes = 0;
  std::uint64_t object_size = 0;
  std::string etag;
  Headers headers;                   ///< From a GET's first response, or from a PUT's last.
  std::string rdma_route;            ///< For a person: the device, transport and kind of token last used.
  std::string fallback_reason;       ///< For a person: why any bytes went over HTTP.
  std::vector<ObjectState> objects;  ///< Of a batch.
  std::vector<ReadStatus> statuses;  ///< Of a batch: one for each read.
  bool verified = false;             ///< Whether a GET's bytes were compared with a stored checksum.
  ListPage page;                     ///< Of a listing.

  std::uint64_t bytes() const { return rdma_bytes + http_bytes; }
};

struct CallOptions {
  /// The time limit for the whole call. Making the buffer safe and aborting an upload can each take a second more.
  std::optional<std::chrono::milliseconds> deadline;
  /// Called after each range or part. `total` is 0 for a stream whose size is not known.
  std::function<void(std::uint64_t done, std::uint64_t total)> progress;
};

/// A call that has been started. Dropping it does not stop the call.
class Call {
 public:
  /// Asks the call to stop, and returns at once. The call still ends by itself, perhaps with success.
  void cancel() const;
  /// Returns when the call has ended, and its completion callback has returned.
  const Result<Report>& wait() const&;
  /// On a temporary this returns a copy, since a reference would dangle.
  Result<Report> wait() const&&;

 private:
  friend class Client;
  struct State;
  explicit Call(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

class Client {
 public:
  using Completion = std::function<void(const Result<Report>&)>;

  /// Sends nothing yet. Without an RDMA device the client uses HTTP, and each Report says why.
  static Result<Client> create(ClientConfig config);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  /// Closes its queues. Cancels the started calls and waits for them, so a callback must not destroy its client.
  ~Client();

  /// A Buffer is filled from its start. The call fails if the bytes do not fit.
  Result<Report> get(const GetRequest& request, const Destination& to, const CallOptions& options = {});
  Result<Report> put(const PutRequest& request, const Origin& from, const CallOptions& options = {});
  /// Makes many small reads, with up to 2,048 in each request. As a fallback, it sends a ranged GET for each read. The
  /// call succeeds if every read got a status, so check Report::statuses.
  Result<Report> read_batch(const BatchRequest& request, const Buffer& to, const CallOptions& options = {});

  /// Reports the object's size, ETag and headers. The request has no range and no part number.
  Result<Report> head(const GetRequest& request, const CallOptions& options = {});
  /// Reports one page of the listing.
  Result<Report> list(const ListRequest& request, const CallOptions& options = {});
  /// Deletes an object, or a version of it. It succeeds if there is no such key.
  Result<Report> remove(const ObjectVersion& object, const CallOptions& options = {});

  /// If one of these fails, `completion` is not called.
  Result<Call> start_get(GetRequest request, Destination to, CallOptions options = {}, Completion completion = nullptr);
  Result<Call> start_put(PutRequest request, Origin from, CallOptions options = {}, Completion completion = nullptr);
  Result<Call> start_read_batch(BatchRequest request, Buffer to, CallOptions options = {},
                                Completion completion = nullptr);
  Result<Call> start_head(GetRequest request, CallOptions options = {}, Completion completion = nullptr);
  Result<Call> start_list(ListRequest request, CallOptions options = {}, Completion completion = nullptr);
  Result<Call> start_remove(ObjectVersion object, CallOptions options = {}, Completion completion = nullptr);

  /// `memory` has options.memory_size() bytes, on the device whose kernels are to read. Without it, the queue takes
  /// host memory of its own. There is no fallback: it fails as `declined` if the server has no queue to give.
  Result<Queue> open_queue(const std::vector<ObjectVersion>& objects, const QueueOptions& options = {},
                           const Buffer& memory = {});

  /// Makes a standing registration, which later calls inside it use in place of a per-request registration. Its pages
  /// must stay mapped until it ends. Without the `token` extension, it is safe only if no proxy duplicates requests.
  Result<void> register_buffer(const Buffer& buffer);
  /// Ends a standing registration. Fails as `busy` while a call uses it.
  Result<void> deregister_buffer(const Buffer& buffer);

 private:
  class Impl;
  explicit Client(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace objwire
