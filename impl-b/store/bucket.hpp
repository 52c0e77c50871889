// A bucket in memory, and the S3 operations on it. Not thread-safe.
#pragma once

#include "store/listing.hpp"
#include "store/multipart.hpp"
#include "store/operation.hpp"

namespace b {

class Bucket {
 public:
  explicit Bucket(std::unique_ptr<Reservation> room) : room_(std::move(room)) {}

  bool empty() const { return objects_.empty(); }
  WallClock::time_point created() const { return created_; }
  /// Throws the 404 if the request names an upload that is not open.
  void check_upload(const Request& request) const;
  /// Aborts each upload that has been idle since `cutoff`.
  void expire_uploads(Clock::time_point cutoff);
  /// Any operation but those that list, create or delete buckets.
  Response handle(Operation operation, const Request& request, Part body);

 private:
  Response put(const Request& request, Part body);
  Response delete_objects(std::string_view list);
  Response create_upload(const Request& request, Part body);
  Response complete_upload(const Request& request, std::string_view list);
  void commit(const Request& request, Object object);

  std::unique_ptr<Reservation> room_;
  WallClock::time_point created_ = WallClock::now();
  Objects objects_;
  Uploads uploads_;
};

}  // namespace b
