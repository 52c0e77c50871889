// What the runner and the command line use of the suite's own client and server.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/http.hpp"
#include "io/verbs.hpp"
#include "peers/policy.hpp"
#include "wire/sigv4.hpp"

namespace objwire::peers {

/// What a server does with the entries of its queues.
enum class Steering {
  serve,
  stall,   // Leaves them, and goes on polling.
  stale,   // First writes results that mean "not yet".
  garble,  // Writes no data, and gives every status but `ok`.
  end,     // Ends the queue.
};

/// An S3 server in memory, correct unless its policy says otherwise. Thread-safe, and cheap to make: each client case
/// has one of its own.
class Server {
 public:
  Server(wire::Credentials credentials, std::vector<std::shared_ptr<io::Device>> devices, const ServerPolicy& policy);
  ~Server();

  /// Knows this credential too, from now on. It reaches every bucket.
  void add_credentials(wire::Credentials credentials);
  /// Knows a user who may only read public buckets. Call this before the first request.
  void add_guest(wire::Credentials credentials);

  /// Answers one request, transfer included.
  trace::Response handle(const trace::Request& request);

  /// Serves one connection until it closes.
  void serve(io::HttpConnection& connection);

  /// Uses a token at any time, as a late packet would, whatever the server knows of it: writes `*bytes` at `offset`
  /// from the window's start, or with no `bytes` reads `length` from there. The offset may lie outside the window.
  /// Returns the bytes moved, or nothing if the access failed.
  std::optional<trace::Content> probe(const wire::Token& token, std::int64_t offset, std::uint64_t length,
                                      const std::optional<trace::Content>& bytes);

  /// Makes the newest version of an object differ from its stored checksum, as damage to the disk would.
  void damage(const std::string& bucket, const std::string& key);

  void steer_queues(Steering steering);
  /// What the queues have found wrong in their rings.
  std::vector<std::string> ring_faults();

  /// Forgets every session, connection and queue, as a restart would, but keeps the objects.
  void restart();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Speaks the adapter protocol on standard input and output, for a client that is correct unless its policy says
/// otherwise.
void run_adapter(const wire::Credentials& credentials, const std::vector<std::shared_ptr<io::Device>>& devices,
                 const ClientPolicy& policy);

}  // namespace objwire::peers
