// A multipart upload in memory.
#pragma once

#include "base/failure.hpp"
#include "store/object.hpp"

namespace b {

/// Each call throws an S3Error for a request that S3 refuses.
class MultipartUpload {
 public:
  MultipartUpload(const Request& create, std::unique_ptr<Reservation> room);

  const std::string& key() const { return key_; }
  WallClock::time_point initiated() const { return object_.modified; }
  /// When it was created, or last got a part.
  Clock::time_point last_active() const { return last_active_; }
  /// The kind and the type of its checksum, as headers and as XML elements. Empty if it has declared none.
  Headers checksum_headers() const;
  std::string checksum_settings() const;

  const Part& add_part(const Request& request, Part part);
  Response list_parts(const Request& request) const;
  /// The object that a CompleteMultipartUpload describes, in its headers and its body `list`.
  Object assemble(const Request& request, std::string_view list) const;

 private:
  void add_checksum(Object& whole, const Request& request, bool consecutive) const;

  std::string key_;
  Object object_;  // As yet with no parts.
  std::string algorithm_;
  std::string checksum_type_;
  Clock::time_point last_active_ = Clock::now();
  std::map<uint64_t, std::shared_ptr<const Part>> parts_;
};

/// The same for two CompleteMultipartUpload requests if, and only if, they name one upload and list the same parts.
std::string completion_of(const Request& request, std::string_view list);

}  // namespace b
