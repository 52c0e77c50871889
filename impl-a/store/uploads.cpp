// Multipart uploads.
#include <algorithm>
#include <map>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "store/directory.hpp"

namespace objwire::store {
namespace {

constexpr std::size_t kIdBytes = 16;
constexpr std::chrono::seconds kCompletionPatience{20};

Error no_upload() { return s3_error(404, "NoSuchUpload", "The upload does not exist."); }

UploadInfo upload_from(const std::string& id, const ObjectInfo& about) {
  return {id, about.key, about.modified, about.headers};
}

}  // namespace

Parts Directory::parts_of(const ObjectName& name, const std::string& id) {
  const std::string upload = layout_.upload(name.bucket, id);
  return {disk_, upload, name.key, lock_for(upload)};
}

Result<std::string> Directory::create_upload(const ObjectName& name, const Headers& headers) {
  const Scratch draft(disk_.new_scratch_path());
  TRY(draft_directory(draft, {.key = name.key, .modified = wall_time(), .headers = headers}, {}));
  std::string id = to_hex(random_bytes(kIdBytes));
  const std::shared_lock lock(buckets_);
  TRY(find_bucket(name.bucket));
  TRY(disk_.move(draft.path(), layout_.upload(name.bucket, id)));
  return id;
}

// Every other call starts here, so no id reaches a path unchecked.
Result<UploadInfo> Directory::find_upload(const ObjectName& name, const std::string& id) {
  TRY(find_bucket(name.bucket));
  if (id.size() != 2 * kIdBytes || !from_hex(id)) return no_upload();
  const auto about = TRY(Record::open(layout_.upload(name.bucket, id) + kAbout));
  if (!about || about->info().key != name.key) return no_upload();
  return upload_from(id, about->info());
}

Result<std::vector<UploadInfo>> Directory::list_uploads(const std::string& bucket, const std::string& prefix,
                                                        const std::pair<std::string, std::string>& after,
                                                        std::size_t limit) {
  TRY(find_bucket(bucket));
  std::map<std::pair<std::string, std::string>, UploadInfo> first;
  const auto visit = [&](const std::string& id) -> Result<void> {
    const auto about = TRY(unless_damaged(Record::open(layout_.upload(bucket, id) + kAbout)));
    if (!about) return {};
    const std::pair position(about->info().key, id);
    if (position.first.starts_with(prefix) && position > after) first[position] = upload_from(id, about->info());
    if (first.size() > limit) first.erase(std::prev(first.end()));
    return {};
  };
  TRY(for_each_name(layout_.uploads(bucket), visit));
  std::vector<UploadInfo> uploads;
  for (auto& [position, upload] : first) uploads.push_back(std::move(upload));
  return uploads;
}

Result<std::unique_ptr<ObjectWriter>> Directory::create_part(const ObjectName& name, const std::string& id,
                                                             std::uint32_t number) {
  TRY(find_upload(name, id));
  const auto publish = [this, upload = layout_.upload(name.bucket, id), number](const std::string& draft,
                                                                                const Precondition&) -> Result<void> {
    // Without the locks a part could follow its directory into tmp/, and be left there.
    const std::shared_lock bucket_lock(buckets_);
    const std::lock_guard lock(lock_for(upload));
    if (!TRY(disk_.move(draft, fmt::format("{}/{}", upload, number)))) return no_upload();
    return {};
  };
  return TRY(Draft::create(disk_, publish));
}

Result<std::vector<PartInfo>> Directory::list_parts(const ObjectName& name, const std::string& id) {
  TRY(find_upload(name, id));
  const Parts stored = parts_of(name, id);
  const auto numbers = TRY(stored.numbers());
  std::vector<PartInfo> parts;
  for (std::uint32_t number : numbers) {
    if (auto part = TRY(unless_damaged(stored.open(number)))) parts.push_back({number, std::move(part->info)});
  }
  return parts;
}

Result<std::shared_ptr<void>> Directory::claim_completion(const std::string& id) {
  std::unique_lock lock(completion_mutex_);
  if (!completion_ended_.wait_for(lock, kCompletionPatience, [&] { return completing_.insert(id).second; })) {
    return s3_error(503, "SlowDown", "Another request is still completing this upload.");
  }
  lock.unlock();
  return std::shared_ptr<void>(nullptr, [this, id](void*) {
    const std::lock_guard ending(completion_mutex_);
    completing_.erase(id);
    completion_ended_.notify_all();
  });
}

// Copying needs fewer syncs than moving, and shares blocks where the file system can. So it comes first.
Result<void> Directory::join_parts(const ObjectName& name, const Parts& stored, const std::vector<PartInfo>& parts,
                                   const ObjectInfo& info, const Precondition& precondition) {
  const auto copy = [&]() -> Result<void> {
    const auto draft = TRY(draft_object(name));
    TRY(stored.copy(parts, draft->fd()));
    return draft->commit(info, precondition);
  };
  if (!TRY(stored.can_move(parts))) return copy();
  if (disk_.has_room_for(info.size)) {
    auto copied = copy();
    if (copied || copied.error().cause() != ErrorCause::disk_full) return copied;
  }
  TRY(stored.move(parts, info));
  return publish_object(name, stored.joined_path(), precondition);
}

Result<void> Directory::complete_upload(const ObjectName& name, const std::string& id,
                                        const std::vector<PartInfo>& parts, const ObjectInfo& info,
                                        const Precondition& precondition) {
  const auto claim = TRY(claim_completion(id));
  TRY(find_upload(name, id));
  if (const auto joined = join_parts(name, parts_of(name, id), parts, info, precondition); !joined) {
    // If the upload was aborted meanwhile, that is the reason.
    TRY(find_upload(name, id));
    return joined;
  }
  // The object is stored, whether or not another request has ended the upload meanwhile.
  std::ignore = abort_upload(name, id);
  return {};
}

Result<void> Directory::abort_upload(const ObjectName& name, const std::string& id) {
  // Aborting is the way to be rid of an upload that is damaged.
  if (const auto found = find_upload(name, id); !found && found.error().code != kDamaged) return found.error();
  const Scratch grave(disk_.new_scratch_path());
  const std::lock_guard lock(lock_for(layout_.upload(name.bucket, id)));
  if (!TRY(disk_.move(layout_.upload(name.bucket, id), grave.path()))) return no_upload();
  return {};
}

}  // namespace objwire::store
