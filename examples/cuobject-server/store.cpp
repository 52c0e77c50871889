#include "store.hpp"

Store::Bucket& Store::find_bucket(const std::string& bucket) {
  const auto found = buckets_.find(bucket);
  if (found == buckets_.end()) throw S3Error{404, "NoSuchBucket"};
  return found->second;
}

Upload& Store::find_upload(const ObjectName& name, const std::string& id) {
  const auto found = uploads_.find(id);
  if (found == uploads_.end() || found->second.name != name) throw S3Error{404, "NoSuchUpload"};
  return found->second;
}

void Store::create_bucket(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  buckets_.try_emplace(bucket);
}

void Store::delete_bucket(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  if (!find_bucket(bucket).empty()) throw S3Error{409, "BucketNotEmpty"};
  buckets_.erase(bucket);
}

void Store::require_bucket(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  find_bucket(bucket);
}

Store::Bucket Store::list(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  return find_bucket(bucket);
}

ObjectPointer Store::get(const ObjectName& name) {
  const std::lock_guard lock(mutex_);
  const Bucket& bucket = find_bucket(name.bucket);
  if (!bucket.contains(name.key)) throw S3Error{404, "NoSuchKey"};
  return bucket.at(name.key);
}

void Store::put(const ObjectName& name, Object object) {
  const std::lock_guard lock(mutex_);
  find_bucket(name.bucket)[name.key] = std::make_shared<Object>(std::move(object));
}

void Store::remove(const ObjectName& name) {
  const std::lock_guard lock(mutex_);
  find_bucket(name.bucket).erase(name.key);
}

std::string Store::create_upload(const ObjectName& name, Fields metadata) {
  const std::lock_guard lock(mutex_);
  find_bucket(name.bucket);
  std::string id = std::to_string(++last_upload_);
  uploads_[id] = {name, std::move(metadata), {}};
  return id;
}

Upload Store::upload(const ObjectName& name, const std::string& id) {
  const std::lock_guard lock(mutex_);
  return find_upload(name, id);
}

void Store::put_part(const ObjectName& name, const std::string& id, std::uint64_t number, Object part) {
  const std::lock_guard lock(mutex_);
  find_upload(name, id).parts[number] = std::make_shared<Object>(std::move(part));
}

void Store::end_upload(const ObjectName& name, const std::string& id) {
  const std::lock_guard lock(mutex_);
  find_upload(name, id);
  uploads_.erase(id);
}
