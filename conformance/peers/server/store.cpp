#include "peers/server/store.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "peers/server/refusal.hpp"
#include "wire/text.hpp"

namespace objwire::peers {
namespace {
constexpr std::size_t max_versions = 64;
}

bool names_etag(std::string_view condition, std::string_view etag) {
  return std::ranges::any_of(wire::split(condition, ','), [&](std::string_view item) {
    return wire::trim(item) == "*" || wire::bare_etag(wire::trim(item)) == wire::bare_etag(etag);
  });
}

Store::Bucket& Store::bucket_of(const std::string& name) {
  const auto found = buckets_.find(name);
  if (found == buckets_.end()) refuse(404, "NoSuchBucket");
  return found->second;
}

Object& Store::object_of(const wire::S3Request& s3) {
  auto& objects = bucket_of(s3.bucket).objects;
  const auto found = objects.find(s3.key);
  if (found == objects.end()) refuse(404, "NoSuchKey");
  if (!s3.query.contains("versionId")) return found->second.front();
  const auto version = std::ranges::find(found->second, s3.parameter("versionId"), &Object::version);
  if (version == found->second.end()) refuse(404, "NoSuchVersion");
  return *version;
}

Upload& Store::upload_of(const wire::S3Request& s3) {
  auto& uploads = bucket_of(s3.bucket).uploads;
  const auto found = uploads.find(s3.parameter("uploadId"));
  if (found == uploads.end() || found->second.key != s3.key) refuse(404, "NoSuchUpload");
  return found->second;
}

void Store::create_bucket(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  if (!buckets_.try_emplace(bucket).second) refuse(409, "BucketAlreadyOwnedByYou");
}

void Store::delete_bucket(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  if (!bucket_of(bucket).objects.empty()) refuse(409, "BucketNotEmpty");
  buckets_.erase(bucket);
}

void Store::require_bucket(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  bucket_of(bucket);
}

void Store::make_public(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  bucket_of(bucket).is_public = true;
}

bool Store::is_public(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  return buckets_.contains(bucket) && buckets_.at(bucket).is_public;
}

std::map<std::string, Object> Store::list(const std::string& bucket) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, Object> newest;
  for (const auto& [key, versions] : bucket_of(bucket).objects) newest.emplace(key, versions.front());
  return newest;
}

Object Store::find(const wire::S3Request& s3) {
  const std::lock_guard lock(mutex_);
  return object_of(s3);
}

std::string Store::put(const wire::S3Request& s3, Object object, const trace::Headers& conditions) {
  const std::lock_guard lock(mutex_);
  auto& objects = bucket_of(s3.bucket).objects;
  const auto old = objects.find(s3.key);
  const auto names_old = [&](const char* header) {
    return old != objects.end() && names_etag(conditions.get(header).value_or(""), old->second.front().etag);
  };
  if ((conditions.has("if-match") && !names_old("if-match")) || names_old("if-none-match")) {
    refuse(412, "PreconditionFailed");
  }
  object.version = fmt::format("version-{}", ++names_);
  object.modified = std::time(nullptr);
  auto& versions = objects[s3.key];
  versions.push_front(std::move(object));
  if (versions.size() > max_versions) versions.pop_back();
  return versions.front().version;
}

void Store::set_tagging(const wire::S3Request& s3, std::string tagging) {
  const std::lock_guard lock(mutex_);
  object_of(s3).tagging = std::move(tagging);
}

void Store::spoil_checksums(const wire::S3Request& s3) {
  const std::lock_guard lock(mutex_);
  for (auto& [name, value] : object_of(s3).checksums.fields) {
    if (name != "x-amz-checksum-type") value.front() = value.front() == 'A' ? 'B' : 'A';
  }
}

void Store::erase(const wire::S3Request& s3) {
  const std::lock_guard lock(mutex_);
  bucket_of(s3.bucket).objects.erase(s3.key);
}

std::string Store::create_upload(const wire::S3Request& s3, Upload upload) {
  const std::lock_guard lock(mutex_);
  return bucket_of(s3.bucket).uploads.emplace(fmt::format("upload-{}", ++names_), std::move(upload)).first->first;
}

Upload Store::find_upload(const wire::S3Request& s3) {
  const std::lock_guard lock(mutex_);
  return upload_of(s3);
}

void Store::put_part(const wire::S3Request& s3, Object part) {
  const std::lock_guard lock(mutex_);
  upload_of(s3).parts[s3.part_number()] = std::move(part);
}

void Store::end_upload(const wire::S3Request& s3) {
  const std::lock_guard lock(mutex_);
  upload_of(s3);
  bucket_of(s3.bucket).uploads.erase(s3.parameter("uploadId"));
}

}  // namespace objwire::peers
