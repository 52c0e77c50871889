#include "store/parts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <set>

#include "base/text.hpp"
#include "store/draft.hpp"

namespace objwire::store {
namespace {

Error part_changed(std::uint32_t number) {
  return s3_error(400, "InvalidPart", "Part {} changed while the upload was being completed.", number);
}

Result<void> seek(int fd, std::uint64_t offset) {
  if (lseek(fd, static_cast<off_t>(offset), SEEK_SET) < 0) return file_error("cannot seek");
  return {};
}

}  // namespace

Result<std::vector<std::uint32_t>> Parts::numbers() const {
  std::set<std::uint32_t> found;
  const auto visit = [&](const std::string& file) -> Result<void> {
    const auto number = parse_number(cut(file, '.').first);
    if (number && *number <= UINT32_MAX) found.insert(static_cast<std::uint32_t>(*number));
    return {};
  };
  const std::lock_guard lock(lock_);
  TRY(for_each_name(upload_, visit));
  return std::vector(found.begin(), found.end());
}

Result<std::optional<StoredPart>> Parts::open(std::uint32_t number) const {
  // If both files exist, `N` is the newer one, or else a copy that a crash has left.
  if (auto file = TRY(Record::open(part_path(number)))) {
    ObjectInfo info = file->info();
    if (info.key != key_) return damage(part_path(number), "it is a part of another key");
    return StoredPart{std::move(info), std::move(file)};
  }
  const auto moved = TRY(Record::open(moved_path(number)));
  if (!moved || !exists(joined_path())) return std::nullopt;
  ObjectInfo info = moved->info();
  const auto place = std::exchange(info.part_sizes, {});
  if (info.key != key_ || place.size() != 2) return damage(moved_path(number), "it describes no part of this upload");
  info.size = place[1];
  return StoredPart{std::move(info), nullptr, place[0]};
}

Result<StoredPart> Parts::open_chosen(const PartInfo& chosen) const {
  auto part = TRY(open(chosen.number));
  if (!part || part->info.etag != chosen.info.etag) return part_changed(chosen.number);
  return std::move(*part);
}

Result<void> Parts::copy(const std::vector<PartInfo>& parts, int to) const {
  const Descriptor joined(::open(joined_path().c_str(), O_RDONLY | O_CLOEXEC));
  for (const PartInfo& chosen : parts) {
    const StoredPart part = TRY(open_chosen(chosen));
    TRY(copy_bytes(part.file ? part.file->fd() : joined.get(), {part.offset, part.info.size}, to));
  }
  return {};
}

Result<bool> Parts::can_move(const std::vector<PartInfo>& parts) const {
  std::map<std::uint32_t, std::uint64_t> offsets;
  std::uint64_t size = 0;
  for (const PartInfo& part : parts) offsets[part.number] = std::exchange(size, size + part.info.size);
  const auto all = TRY(numbers());
  for (std::uint32_t number : all) {
    if (exists(part_path(number))) continue;
    const auto part = TRY(open(number));
    if (part && !part->file && (!offsets.contains(number) || offsets[number] != part->offset)) return false;
  }
  return true;
}

// First removes each `N.joined` that no longer counts, so that none can come to describe other bytes.
Result<Descriptor> Parts::open_joined() const {
  const bool fresh = !exists(joined_path());
  const auto all = TRY(numbers());
  const std::lock_guard lock(lock_);
  for (std::uint32_t number : all) {
    if (fresh || exists(part_path(number))) TRY(disk_.remove(moved_path(number)));
  }
  Descriptor file(::open(joined_path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return file_error("cannot create a file");
  return file;
}

Result<void> Parts::move_one(std::uint32_t number, const StoredPart& part, int joined, std::uint64_t offset) const {
  TRY(seek(joined, offset));
  TRY(copy_bytes(part.file->fd(), {0, part.info.size}, joined));
  TRY(disk_.sync(joined));
  ObjectInfo moved = part.info;
  moved.part_sizes = {offset, std::exchange(moved.size, 0)};
  const auto publish = [&](const std::string& draft, const Precondition&) -> Result<void> {
    const std::lock_guard lock(lock_);
    const auto current = TRY(Record::open(part_path(number)));
    if (!current || current->identity() != part.file->identity()) return part_changed(number);
    if (!TRY(disk_.move(draft, moved_path(number)))) return part_changed(number);
    return disk_.remove(part_path(number));
  };
  const auto draft = TRY(Draft::create(disk_, publish));
  return draft->commit(moved, nullptr);
}

Result<void> Parts::move(const std::vector<PartInfo>& parts, const ObjectInfo& info) const {
  const Descriptor joined = TRY(open_joined());
  std::uint64_t offset = 0;
  for (const PartInfo& chosen : parts) {
    const StoredPart part = TRY(open_chosen(chosen));
    if (part.file) TRY(move_one(chosen.number, part, joined.get(), offset));
    offset += part.info.size;
  }
  if (ftruncate(joined.get(), static_cast<off_t>(offset)) != 0) return file_error("cannot truncate a file");
  TRY(seek(joined.get(), offset));
  TRY(write_description(joined.get(), info));
  return disk_.sync(joined.get());
}

}  // namespace objwire::store
