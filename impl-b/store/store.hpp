// Where a server keeps objects. A store speaks plain S3, and knows nothing of tokens or of clients' signatures.
#pragma once

#include "base/failure.hpp"
#include "base/message.hpp"
#include "protocol/sigv4.hpp"

namespace b {

/// A store gets requests that are authenticated and whose length is known. It commits nothing before
/// Exchange::finish(), and may refuse a request by throwing an S3Error.
class Store : public Handler {
 public:
  /// Throws the 404 of a PUT whose bucket or upload is missing, so that its window need not be read (ORD-3).
  virtual void check_destination(const Request& put) = 0;
  /// How many requests a batch or a queue should have in flight. More than one helps only where each is a round trip.
  virtual size_t parallel_requests() const { return 1; }
  /// Aborts the multipart uploads that have had no new part since `cutoff`, if this store keeps any itself.
  virtual void expire_uploads(Clock::time_point /*cutoff*/) {}
};

/// Keeps at most `capacity` bytes of objects, parts and their metadata in memory.
std::unique_ptr<Store> make_memory_store(uint64_t capacity);

/// Keeps nothing: signs each request afresh, and streams it to the S3 store at `url`.
std::unique_ptr<Store> make_upstream_store(std::string_view url, Credentials credentials,
                                           const std::string& ca_file = "");

}  // namespace b
