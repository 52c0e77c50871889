// Storage in a directory. A key is hashed to a file's name, so any key fits and none can leave the root.
#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "store/draft.hpp"
#include "store/index.hpp"
#include "store/parts.hpp"

namespace objwire::store {

class Directory final : public Storage {
 public:
  Directory(DirectoryConfig config, Disk disk) : config_(std::move(config)), disk_(std::move(disk)) {}

  Result<void> create_bucket(const std::string& bucket) override;
  Result<void> find_bucket(const std::string& bucket) override;
  Result<void> remove_bucket(const std::string& bucket) override;
  Result<std::vector<BucketInfo>> list_buckets() override;

  Result<std::unique_ptr<ObjectReader>> open(const ObjectName& name) override;
  Result<std::unique_ptr<ObjectWriter>> create(const ObjectName& name) override;
  Result<void> remove(const ObjectName& name) override;
  Result<Listing> list(const std::string& bucket, const ListQuery& query) override;

  Result<std::string> create_upload(const ObjectName& name, const Headers& headers) override;
  Result<UploadInfo> find_upload(const ObjectName& name, const std::string& id) override;
  Result<std::vector<UploadInfo>> list_uploads(const std::string& bucket, const std::string& prefix,
                                               const std::pair<std::string, std::string>& after,
                                               std::size_t limit) override;
  Result<std::unique_ptr<ObjectWriter>> create_part(const ObjectName& name, const std::string& id,
                                                    std::uint32_t number) override;
  Result<std::vector<PartInfo>> list_parts(const ObjectName& name, const std::string& id) override;
  Result<void> complete_upload(const ObjectName& name, const std::string& id, const std::vector<PartInfo>& parts,
                               const ObjectInfo& info, const Precondition& precondition) override;
  Result<void> abort_upload(const ObjectName& name, const std::string& id) override;

 private:
  std::mutex& lock_for(const std::string& path) { return objects_[std::hash<std::string>{}(path) % objects_.size()]; }
  /// Turns damage into a warning, and a value that says "none".
  template <typename T>
  Result<T> unless_damaged(Result<T> opened) const {
    if (opened || opened.error().code != kDamaged) return opened;
    if (config_.warn) config_.warn(opened.error().message);
    return T{};
  }
  /// Makes a directory with an `about` file, to be moved into place.
  Result<void> draft_directory(const Scratch& directory, const ObjectInfo& about,
                               std::initializer_list<const char*> children);
  Result<std::unique_ptr<Draft>> draft_object(const ObjectName& name);
  /// Renames a whole, synced file to be the object.
  Result<void> publish_object(const ObjectName& name, const std::string& file, const Precondition& precondition);

  /// Nothing if the index does not cover the bucket.
  Result<std::optional<Listing>> list_from_index(const std::string& bucket, const ListQuery& query);
  Result<Listing> list_by_scan(const std::string& bucket, const ListQuery& query);
  /// Null if the file is damaged, or is missing. The index then forgets a missing one.
  Result<std::unique_ptr<Record>> open_indexed(const ObjectName& name);

  Parts parts_of(const ObjectName& name, const std::string& id);
  /// Keeps other threads from completing the upload, until the result is destroyed.
  Result<std::shared_ptr<void>> claim_completion(const std::string& id);
  Result<void> join_parts(const ObjectName& name, const Parts& stored, const std::vector<PartInfo>& parts,
                          const ObjectInfo& info, const Precondition& precondition);

  const DirectoryConfig config_;
  const Layout layout_{config_.root};
  Disk disk_;
  Index index_{config_};       ///< After the disk, so that it closes while the store is still locked.
  std::shared_mutex buckets_;  ///< Exclusive to create or remove a bucket; shared to add to one.
  std::array<std::mutex, 256> objects_;
  std::mutex completion_mutex_;
  std::condition_variable completion_ended_;
  std::set<std::string> completing_;  ///< Ids of uploads.
};

}  // namespace objwire::store
