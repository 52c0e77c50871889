// An S3 client that moves payloads by RDMA. Any number of threads may call it at once.
#pragma once

#include "client/batch.hpp"
#include "client/call.hpp"
#include "client/queue.hpp"

namespace b {

/// Every call throws a Failure if it fails. When it ends, the server can no longer reach its buffer, unless that lies
/// in a standing registration and every request on it has ended cleanly.
class Client {
 public:
  Client(ClientOptions options, const Paths& paths);

  /// Reads into the start of `buffer`, and fails if the selected bytes do not fit.
  Fetched get(const Call& call, const Selection& selection, std::span<char> buffer);
  /// Reads a whole object of any size through `buffer`, and hands it to `write` piece by piece. With `verify`, the last
  /// piece is handed over only if the object matches its stored checksum. It registers only as much of `buffer` as the
  /// object needs and the limit on locked memory allows.
  Tally download(Call call, bool verify, std::span<char> buffer, const std::function<void(std::string_view)>& write);
  /// Stores `size` bytes, or all that `reader` gives, in parts if need be. `checksum` is one of `checksum_names`.
  Stored put(const Call& call, std::optional<uint64_t> size, const PayloadReader& reader,
             std::string_view checksum = default_checksum);

  /// Reads many ranges. One read's failure is only its status. Falls back to ranged GETs, if that is allowed.
  BatchResult read_batch(const BatchCall& call);
  /// The server can reach the call's buffer until the queue is closed.
  std::unique_ptr<ClientQueue> open_queue(const QueueCall& call);

  /// Makes and ends a standing registration, which calls whose buffers lie inside it use.
  void register_buffer(std::span<char> memory);
  void deregister_buffer(std::span<char> memory) { standing_.remove(memory); }

 private:
  Fetched get_part(const Call& call, Request request, std::span<char> buffer);

  ClientOptions options_;
  Requester requester_;
  Ways ways_;
  StandingRegistrations standing_;
  Mover mover_;
};

}  // namespace b
