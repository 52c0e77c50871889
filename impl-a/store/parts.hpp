// The parts in an upload's directory, and joining them into the object.
//
// Part N is normally the file `N`. On a disk with no room for a second copy, completing the upload moves the parts one
// at a time into the file `joined`, which then becomes the object. A part that has moved is the file `N.joined`, which
// has no payload and says where in `joined` the bytes are. So the upload stays whole wherever that work stops.
#pragma once

#include <mutex>

#include "store/disk.hpp"
#include "store/record.hpp"

namespace objwire::store {

struct StoredPart {
  ObjectInfo info;
  std::unique_ptr<Record> file;  ///< Null if the part has moved.
  std::uint64_t offset = 0;      ///< In `joined`, if it has.
};

class Parts {
 public:
  /// `lock` is the one that every change to the upload's directory takes.
  Parts(const Disk& disk, std::string upload, std::string key, std::mutex& lock)
      : disk_(disk), upload_(std::move(upload)), key_(std::move(key)), lock_(lock) {}

  /// The numbers are in ascending order.
  Result<std::vector<std::uint32_t>> numbers() const;
  /// Nothing if there is no such part.
  Result<std::optional<StoredPart>> open(std::uint32_t number) const;

  /// Appends the parts to a file, and leaves them as they are.
  Result<void> copy(const std::vector<PartInfo>& parts, int to) const;
  /// Whether move() can join this list: every part that has moved already is in it, at the same place.
  Result<bool> can_move(const std::vector<PartInfo>& parts) const;
  /// Makes joined_path() the object's whole file, with room for only one part more. One caller at a time.
  Result<void> move(const std::vector<PartInfo>& parts, const ObjectInfo& info) const;
  std::string joined_path() const { return upload_ + "/joined"; }

 private:
  std::string part_path(std::uint32_t number) const { return fmt::format("{}/{}", upload_, number); }
  std::string moved_path(std::uint32_t number) const { return part_path(number) + ".joined"; }
  /// Fails with InvalidPart unless the part is still the one that was chosen.
  Result<StoredPart> open_chosen(const PartInfo& chosen) const;
  Result<Descriptor> open_joined() const;
  Result<void> move_one(std::uint32_t number, const StoredPart& part, int joined, std::uint64_t offset) const;

  const Disk& disk_;
  const std::string upload_;
  const std::string key_;
  std::mutex& lock_;
};

}  // namespace objwire::store
