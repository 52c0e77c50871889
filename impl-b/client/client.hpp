// An S3 client that moves payloads by RDMA. Any number of threads may call it at once.
#pragma once

#include "client/batch.hpp"
#include "client/mover.hpp"
#include "client/queue.hpp"

namespace b {

inline constexpr const char* default_checksum = "crc32c";

/// What a call is about.
struct Call {
  std::string bucket;
  std::string key;
  Headers headers;  ///< Conditions, metadata, tags, encryption and retention.
  Deadline deadline;

  Request request(std::string method) const { return {std::move(method), "/" + bucket + "/" + key, {}, headers}; }
};

/// Which bytes a GET is for. By default, the whole of the newest version.
struct Selection {
  struct Span {
    uint64_t offset = 0;
    uint64_t length = 0;
  };
  std::optional<Span> range;
  uint32_t part_number = 0;
  std::optional<std::string> version_id;
};

/// How many bytes each path carried.
struct Tally {
  uint64_t rdma = 0;
  uint64_t http = 0;

  void add(const Moved& moved) { (moved.by_rdma ? rdma : http) += moved.bytes; }
  uint64_t bytes() const { return rdma + http; }
  const char* path() const { return rdma == 0 ? "http" : http == 0 ? "rdma" : "mixed"; }
};

struct Fetched {
  Tally tally;
  uint64_t object_size = 0;
  std::string etag;
  std::string version_id;  ///< Empty if the server gave none.
};

/// What a PUT moved, and the object that it made. A text is empty if the server gave none.
struct Stored : Tally {
  std::string etag;
  std::string version_id;
};

/// Gives `length` bytes of a payload from `offset`, in order. They are only read, and only until the next call.
using PayloadReader = std::function<std::span<char>(uint64_t offset, uint64_t length)>;

/// Every call throws a Failure if it fails. When it ends, the server can no longer reach its buffer, unless that lies
/// in a standing registration and every request on it has ended cleanly.
class Client {
 public:
  Client(ClientOptions options, const Paths& paths);

  /// Reads into the start of `buffer`, and fails if the selected bytes do not fit.
  Fetched get(const Call& call, const Selection& selection, std::span<char> buffer);
  /// Stores `size` bytes, in parts if need be. `checksum` is one of `checksum_names`.
  Stored put(const Call& call, uint64_t size, const PayloadReader& reader,
             std::string_view checksum = default_checksum);

  /// Reads many ranges. One read's failure is only its status. Falls back to ranged GETs, if that is allowed.
  BatchResult read_batch(const BatchCall& call);
  /// The server can reach the call's buffer until the queue is closed.
  std::unique_ptr<ClientQueue> open_queue(const QueueCall& call);

  /// Makes and ends a standing registration, which calls whose buffers lie inside it use.
  void register_buffer(std::span<char> memory);
  void deregister_buffer(std::span<char> memory) { standing_.remove(memory); }

 private:
  /// The answer to a POST: its headers, and one text from its document.
  struct Posted {
    Headers headers;
    std::string text;
  };

  Fetched get_part(const Call& call, Request request, std::span<char> buffer);
  Stored put_parts(const Call& call, uint64_t size, uint64_t part_size, const PayloadReader& reader,
                   std::string_view checksum);
  Posted post(const Request& request, std::string_view body, const char* wanted, const Deadline& deadline);

  ClientOptions options_;
  Requester requester_;
  Ways ways_;
  StandingRegistrations standing_;
  Mover mover_;
};

}  // namespace b
