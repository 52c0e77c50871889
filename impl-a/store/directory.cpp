// Buckets and objects.
#include "store/directory.hpp"

#include <algorithm>

#include "base/calendar.hpp"

namespace objwire::store {
namespace {

Error no_bucket() { return s3_error(404, "NoSuchBucket", "The bucket does not exist."); }

}  // namespace

Result<void> Directory::draft_directory(const Scratch& directory, const ObjectInfo& about,
                                        std::initializer_list<const char*> children) {
  TRY(create_directory(directory.path()));
  for (const char* child : children) TRY(create_directory(directory.path() + child));
  const Descriptor file = TRY(create_file(directory.path() + kAbout));
  TRY(write_description(file.get(), about));
  TRY(disk_.sync(file.get()));
  return disk_.sync_directory(directory.path());
}

Result<void> Directory::create_bucket(const std::string& bucket) {
  const Scratch draft(disk_.new_scratch_path());
  TRY(draft_directory(draft, {.key = bucket, .modified = wall_time()}, {"/objects", "/uploads"}));
  const std::lock_guard lock(buckets_);
  if (find_bucket(bucket)) return s3_error(409, "BucketAlreadyOwnedByYou", "The bucket exists already.");
  index_.reset(bucket, true);
  if (!TRY(disk_.move(draft.path(), layout_.bucket(bucket)))) return fail(ErrorKind::system, "the store has vanished");
  return {};
}

Result<void> Directory::find_bucket(const std::string& bucket) {
  if (!exists(layout_.bucket(bucket))) return no_bucket();
  return {};
}

Result<void> Directory::remove_bucket(const std::string& bucket) {
  const Scratch grave(disk_.new_scratch_path());
  const std::lock_guard lock(buckets_);
  TRY(for_each_name(layout_.objects(bucket), [](const std::string&) -> Result<void> {
    return s3_error(409, "BucketNotEmpty", "The bucket is not empty.");
  }));
  if (!TRY(disk_.move(layout_.bucket(bucket), grave.path()))) return no_bucket();
  index_.reset(bucket, false);
  return {};
}

Result<std::vector<BucketInfo>> Directory::list_buckets() {
  std::vector<BucketInfo> buckets;
  const auto visit = [&](const std::string& entry) -> Result<void> {
    const auto name = layout_.bucket_in(entry);
    if (!name) return {};
    // Damage costs a bucket only its date.
    const auto about = TRY(unless_damaged(Record::open(layout_.bucket(*name) + kAbout)));
    buckets.push_back({*name, about ? about->info().modified : WallTime{}});
    return {};
  };
  TRY(for_each_name(disk_.buckets(), visit));
  std::ranges::sort(buckets, {}, &BucketInfo::name);
  return buckets;
}

Result<std::unique_ptr<ObjectReader>> Directory::open(const ObjectName& name) {
  if (auto record = TRY(open_object(layout_.object(name), name))) return record;
  TRY(find_bucket(name.bucket));
  return s3_error(404, "NoSuchKey", "The key does not exist.");
}

Result<void> Directory::publish_object(const ObjectName& name, const std::string& file,
                                       const Precondition& precondition) {
  const std::string path = layout_.object(name);
  const std::shared_lock bucket_lock(buckets_);
  const std::lock_guard lock(lock_for(path));
  if (precondition) {
    const auto current = TRY(open_object(path, name));
    TRY(precondition(current ? &current->info() : nullptr));
  }
  const auto moved = disk_.move(file, path);
  if (moved && !*moved) return no_bucket();
  // A move that failed may have happened all the same.
  index_.add(name.bucket, {&name.key, 1});
  TRY(moved);
  return {};
}

Result<std::unique_ptr<Draft>> Directory::draft_object(const ObjectName& name) {
  TRY(find_bucket(name.bucket));
  return Draft::create(disk_, std::bind_front(&Directory::publish_object, this, name));
}

Result<std::unique_ptr<ObjectWriter>> Directory::create(const ObjectName& name) { return TRY(draft_object(name)); }

Result<void> Directory::remove(const ObjectName& name) {
  TRY(find_bucket(name.bucket));
  const std::string path = layout_.object(name);
  const std::lock_guard lock(lock_for(path));
  // In this order, the index cannot take the space that the removal frees on a full disk.
  index_.remove(name);
  auto removed = disk_.remove(path);
  if (!removed) index_.add(name.bucket, {&name.key, 1});
  return removed;
}

}  // namespace objwire::store

namespace objwire {

Result<std::shared_ptr<Storage>> open_directory(const DirectoryConfig& config) {
  store::Disk disk = TRY(store::Disk::open(config));
  return std::make_shared<store::Directory>(config, std::move(disk));
}

}  // namespace objwire
