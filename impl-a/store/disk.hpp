// The store's directory, and atomic changes to it. Whatever is unfinished lies in tmp/, which opening empties.
#pragma once

#include <functional>

#include "base/descriptor.hpp"
#include "objwire/storage.hpp"
#include "store/layout.hpp"

namespace objwire::store {

/// A name in tmp/. Whatever has that name is removed when this is destroyed.
class Scratch {
 public:
  explicit Scratch(std::string path) : path_(std::move(path)) {}
  Scratch(const Scratch&) = delete;
  ~Scratch();
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

class Disk {
 public:
  /// Creates the store if need be, and locks it against other processes.
  static Result<Disk> open(const DirectoryConfig& config);

  std::string buckets() const { return Layout{config_.root}.buckets(); }
  bool has_room_for(std::uint64_t bytes) const;
  std::string new_scratch_path() const { return config_.root + "/tmp/" + to_hex(random_bytes(12)); }

  /// Each does nothing if the store is not synced.
  Result<void> sync(int fd) const;
  Result<void> sync_directory(const std::string& path) const;

  /// Renames, durably. Returns false if the source or the destination's directory does not exist.
  Result<bool> move(const std::string& from, const std::string& to) const;
  /// Removes a file, if it exists, durably. Unlike a move to tmp/, that needs no free space.
  Result<void> remove(const std::string& path) const;

 private:
  Disk(DirectoryConfig config, Descriptor lock) : config_(std::move(config)), lock_(std::move(lock)) {}
  Result<void> sync_change(const std::string& path) const;

  DirectoryConfig config_;
  Descriptor lock_;
};

/// Fails unless the directory holds a store that this version reads.
Result<void> expect_store(const std::string& root);

/// Writes a range of one file at the position of another.
Result<void> copy_bytes(int from, Range range, int to);
Result<Descriptor> create_file(const std::string& path);
Result<void> create_directory(const std::string& path);
bool exists(const std::string& path);
std::string parent_of(const std::string& path);

/// Visits a directory's names, in no order. A missing directory has none.
Result<void> for_each_name(const std::string& path, const std::function<Result<void>(const std::string&)>& visit);

}  // namespace objwire::store
