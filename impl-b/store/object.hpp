// An object in memory, and the answer to a GET or HEAD of it.
#pragma once

#include <atomic>

#include "base/message.hpp"
#include "base/time.hpp"

namespace b {

/// A share of a store's capacity, which destroying it returns.
class Reservation {
 public:
  /// Throws an S3Error if fewer than `bytes` are free.
  Reservation(std::atomic<uint64_t>& free, uint64_t bytes);
  Reservation(const Reservation&) = delete;
  ~Reservation() { free_ += bytes_; }

 private:
  std::atomic<uint64_t>& free_;
  uint64_t bytes_;
};

/// The body of one PUT.
struct Part {
  std::unique_ptr<Reservation> room;
  std::string bytes;
  std::string md5;
  Headers checksums;
  WallClock::time_point modified = WallClock::now();

  std::string etag() const;
};

/// Never changes once stored, so a reader keeps one whole version whatever writers do (CON-3).
struct Object {
  std::shared_ptr<Reservation> room;  ///< For the key and the metadata of a multipart object.
  std::vector<std::shared_ptr<const Part>> parts;
  /// Of a multipart object: which upload made it, and from which list of parts. Empty for any other.
  std::string completion;
  Headers metadata;
  Headers checksums;
  std::string etag;
  WallClock::time_point modified = WallClock::now();

  uint64_t size() const;
  /// COMPOSITE or FULL_OBJECT.
  std::string checksum_type() const;
};

/// The headers that an object keeps, and its x-amz-checksum-* headers.
Headers metadata_of(const Headers& headers);
Headers checksums_of(const Headers& headers);

/// Checksum headers as the elements of an XML answer.
std::string checksum_elements(const Headers& checksums);
/// An element, such as Owner or Initiator, that names the store's one user.
std::string user_element(std::string_view name);

/// Whether an If-Match or If-None-Match value names `etag`.
bool names_etag(std::string_view condition, std::string_view etag);

/// Applies the request's conditions, its range or part number, and its response-* parameters.
Response read_object(std::shared_ptr<const Object> object, const Request& request);

}  // namespace b
