// Buckets, objects and multipart uploads, in memory.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "http.hpp"

struct Object {
  std::string bytes;
  std::string etag;
  Fields metadata;
};

/// An object never changes, so a GET that holds one delivers one version (CON-3).
using ObjectPointer = std::shared_ptr<const Object>;

struct ObjectName {
  std::string bucket;
  std::string key;
  bool operator==(const ObjectName&) const = default;
};

struct Upload {
  ObjectName name;
  Fields metadata;
  std::map<std::uint64_t, ObjectPointer> parts;
};

/// Any thread may call any member. Each throws S3Error if what it names does not exist.
class Store {
 public:
  using Bucket = std::map<std::string, ObjectPointer>;

  void create_bucket(const std::string& bucket);
  void delete_bucket(const std::string& bucket);
  void require_bucket(const std::string& bucket);
  Bucket list(const std::string& bucket);

  ObjectPointer get(const ObjectName& name);
  void put(const ObjectName& name, Object object);
  void remove(const ObjectName& name);

  /// Returns the upload's id.
  std::string create_upload(const ObjectName& name, Fields metadata);
  Upload upload(const ObjectName& name, const std::string& id);
  void put_part(const ObjectName& name, const std::string& id, std::uint64_t number, Object part);
  void end_upload(const ObjectName& name, const std::string& id);

 private:
  Bucket& find_bucket(const std::string& bucket);
  Upload& find_upload(const ObjectName& name, const std::string& id);

  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
  std::map<std::string, Upload> uploads_;
  std::uint64_t last_upload_ = 0;
};
