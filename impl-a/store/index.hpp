// The keys of each bucket, in order, so that a page of a listing need not read the whole bucket.
//
// The objects' files are the truth. The index may hold keys that have no file, and a listing skips those. It is used
// for a bucket only while it *covers* that bucket, which means that it is known to lack no key. So no failure of the
// index fails a write: the bucket stops being covered, and its next listing scans the files and covers it again.
//
// A clean stop saves a stamp of each covered bucket's directory, and a start takes the stamps away. So after a crash,
// or after any other program has added a file, no bucket is wrongly taken to be covered.
#pragma once

#include <mutex>

#include "objwire/storage.hpp"
#include "store/key_table.hpp"
#include "store/layout.hpp"

namespace objwire::store {

/// Changes whenever the directory gains or loses an entry. Empty if there is no such directory.
std::string stamp_of(const std::string& directory);

/// Safe to use from many threads. For one key, the caller runs add() and remove() in the order of its file's changes.
class Index {
 public:
  explicit Index(const DirectoryConfig& config);
  ~Index();

  /// Call this after the objects' files have got their names.
  void add(const std::string& bucket, std::span<const std::string> keys);
  void remove(const ObjectName& name);
  /// For a bucket that has just been created or removed.
  void reset(const std::string& bucket, bool exists);

  /// The first keys that do not sort before `from`. Nothing if the bucket is not covered.
  std::optional<std::vector<std::string>> keys_from(const std::string& bucket, const std::string& from,
                                                    std::size_t limit);

  /// A scan adds the key of every file between these two calls. The second covers the bucket, unless the index has
  /// failed meanwhile. `lasting` is false if the scan met damage, which might be repaired while the store is closed.
  std::uint64_t begin_scan();
  void end_scan(const std::string& bucket, std::uint64_t ticket, bool lasting);

 private:
  /// Returns the stamps, which it removes from the database.
  std::map<std::string, std::string> open();
  void note_failure(const Error& error);

  const DirectoryConfig config_;
  const Layout layout_{config_.root};
  std::mutex mutex_;
  std::unique_ptr<KeyTable> table_;      ///< Null while it cannot be opened.
  std::map<std::string, bool> covered_;  ///< For each covered bucket, whether that lasts beyond a stop.
  std::uint64_t failures_ = 0;
  bool failing_ = false;  ///< A failure has been logged, and no scan has succeeded since.
};

}  // namespace objwire::store
