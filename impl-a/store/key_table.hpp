// The SQLite database of the index: each bucket's keys in byte order, and a stamp for each bucket.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "objwire/types.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace objwire::store {

/// For one thread at a time. A database that is corrupt gives errors with the code kDamaged.
class KeyTable {
 public:
  struct Options {
    bool read_only = false;
    bool sync = true;
    std::uint64_t cache_bytes = 1 << 20;
  };
  static Result<std::unique_ptr<KeyTable>> open(const std::string& path, const Options& options);
  /// Removes the files of a database that is not open.
  static void destroy(const std::string& path);

  Result<void> insert(const std::string& bucket, std::span<const std::string> keys);
  Result<void> erase(const ObjectName& name);
  Result<void> erase_bucket(const std::string& bucket);
  /// The first keys that do not sort before `from`.
  Result<std::vector<std::string>> keys_from(const std::string& bucket, const std::string& from, std::size_t limit);

  Result<std::map<std::string, std::string>> stamps();
  Result<void> set_stamp(const std::string& bucket, const std::string& stamp);
  Result<void> clear_stamps();

 private:
  /// Runs one statement on byte strings, and gives the columns of its first `limit` rows, one after another.
  Result<std::vector<std::string>> run(const std::string& sql, std::initializer_list<std::string_view> arguments = {},
                                       std::size_t limit = SIZE_MAX);
  Error last_error() const;

  struct Close {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  std::unique_ptr<sqlite3, Close> database_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace objwire::store
