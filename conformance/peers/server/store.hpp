// Buckets, versions and uploads, in memory. Thread-safe. What is missing is a Refusal with its S3 error.
#pragma once

#include <ctime>
#include <deque>
#include <map>
#include <mutex>

#include "wire/s3.hpp"

namespace objwire::peers {

/// One version of an object, or one part of an upload.
struct Object {
  trace::Content content;
  std::string etag;  // It includes the quotation marks.
  trace::Headers metadata;
  trace::Headers checksums;
  std::string tagging;               // The tags, in the format of x-amz-tagging.
  std::vector<std::uint64_t> parts;  // Their sizes, if it came in parts.
  std::string version;
  std::time_t modified = 0;
};

struct Upload {
  std::string key;
  Object object;                // The metadata so far.
  std::string checksum;         // The kind that every part carries, or empty.
  std::string listed_checksum;  // The kind that its completion lists for each part, or empty.
  std::map<std::uint64_t, Object> parts;
};

/// Whether an If-Match or If-None-Match value names this ETag.
bool names_etag(std::string_view condition, std::string_view etag);

class Store {
 public:
  void create_bucket(const std::string& bucket);
  void delete_bucket(const std::string& bucket);
  void require_bucket(const std::string& bucket);
  void make_public(const std::string& bucket);
  bool is_public(const std::string& bucket);
  /// The newest version of each key.
  std::map<std::string, Object> list(const std::string& bucket);

  /// The version that the request names, or the newest.
  Object find(const wire::S3Request& s3);
  /// Adds a version, if the request's conditions hold, and returns its name.
  std::string put(const wire::S3Request& s3, Object object, const trace::Headers& conditions = {});
  void set_tagging(const wire::S3Request& s3, std::string tagging);
  void spoil_checksums(const wire::S3Request& s3);
  /// Removes every version.
  void erase(const wire::S3Request& s3);

  std::string create_upload(const wire::S3Request& s3, Upload upload);
  Upload find_upload(const wire::S3Request& s3);
  void put_part(const wire::S3Request& s3, Object part);
  void end_upload(const wire::S3Request& s3);

 private:
  struct Bucket {
    std::map<std::string, std::deque<Object>> objects;  // Newest first.
    std::map<std::string, Upload> uploads;
    bool is_public = false;
  };
  Bucket& bucket_of(const std::string& name);
  Object& object_of(const wire::S3Request& s3);
  Upload& upload_of(const wire::S3Request& s3);

  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
  std::uint64_t names_ = 0;
};

}  // namespace objwire::peers
