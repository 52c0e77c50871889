#include "store/key_table.hpp"

#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>

#include "store/disk.hpp"
#include "store/record.hpp"

namespace objwire::store {
namespace {

constexpr int kBusyMilliseconds = 2000;

}  // namespace

void KeyTable::Close::operator()(sqlite3* database) const { sqlite3_close(database); }
void KeyTable::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<std::unique_ptr<KeyTable>> KeyTable::open(const std::string& path, const Options& options) {
  // SQLite would let everyone read a file that it creates.
  if (!options.read_only && !exists(path)) TRY(create_file(path));
  auto table = std::make_unique<KeyTable>();
  sqlite3* database = nullptr;
  std::error_code ignored;
  // A relative path could be taken for a URI.
  const int status = sqlite3_open_v2(std::filesystem::absolute(path, ignored).c_str(), &database,
                                     options.read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, nullptr);
  table->database_.reset(database);
  if (status != SQLITE_OK) return table->last_error();
  sqlite3_busy_timeout(database, kBusyMilliseconds);
  TRY(table->run(fmt::format("PRAGMA cache_size = -{}", std::min(options.cache_bytes, 1024 * kGiB) / kKiB)));
  if (options.read_only) return table;
  // In this mode a power cut may lose the last commits, but never one without those after it.
  TRY(table->run(options.sync ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = OFF"));
  TRY(table->run("PRAGMA journal_mode = WAL"));
  TRY(table->run("PRAGMA journal_size_limit = 8388608"));
  TRY(table->run("CREATE TABLE IF NOT EXISTS keys (bucket BLOB, key BLOB, PRIMARY KEY (bucket, key)) WITHOUT ROWID"));
  TRY(table->run("CREATE TABLE IF NOT EXISTS stamps (bucket BLOB PRIMARY KEY, stamp BLOB) WITHOUT ROWID"));
  return table;
}

void KeyTable::destroy(const std::string& path) {
  for (const char* suffix : {"-wal", "-shm", ""}) unlink((path + suffix).c_str());
}

Error KeyTable::last_error() const {
  const int status = sqlite3_errcode(database_.get());
  const bool corrupt = status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR;
  return {ErrorKind::system, sqlite3_errmsg(database_.get()), 0, corrupt ? kDamaged : ""};
}

Result<std::vector<std::string>> KeyTable::run(const std::string& sql,
                                               std::initializer_list<std::string_view> arguments, std::size_t limit) {
  auto& prepared = statements_[sql];
  if (!prepared) {
    sqlite3_stmt* made = nullptr;
    if (sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &made, nullptr) != SQLITE_OK) return last_error();
    prepared.reset(made);
  }
  sqlite3_stmt* statement = prepared.get();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset(statement, sqlite3_reset);
  int position = 0;
  for (std::string_view bytes : arguments)
    sqlite3_bind_blob64(statement, ++position, bytes.data(), bytes.size(), nullptr);
  std::vector<std::string> values;
  for (std::size_t rows = 0; rows < limit; ++rows) {
    const int status = sqlite3_step(statement);
    if (status == SQLITE_DONE) break;
    if (status != SQLITE_ROW) return last_error();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      values.emplace_back(bytes, bytes + sqlite3_column_bytes(statement, column));
    }
  }
  return values;
}

Result<void> KeyTable::insert(const std::string& bucket, std::span<const std::string> keys) {
  const auto transaction = [&]() -> Result<void> {
    TRY(run("BEGIN"));
    for (const std::string& key : keys) TRY(run("INSERT OR IGNORE INTO keys VALUES (?, ?)", {bucket, key}));
    TRY(run("COMMIT"));
    return {};
  };
  auto done = transaction();
  if (!done) std::ignore = run("ROLLBACK");
  return done;
}

Result<void> KeyTable::erase(const ObjectName& name) {
  TRY(run("DELETE FROM keys WHERE bucket = ? AND key = ?", {name.bucket, name.key}));
  return {};
}

Result<void> KeyTable::erase_bucket(const std::string& bucket) {
  TRY(run("DELETE FROM keys WHERE bucket = ?", {bucket}));
  return {};
}

Result<std::vector<std::string>> KeyTable::keys_from(const std::string& bucket, const std::string& from,
                                                     std::size_t limit) {
  return run("SELECT key FROM keys WHERE bucket = ? AND key >= ? ORDER BY key", {bucket, from}, limit);
}

Result<std::map<std::string, std::string>> KeyTable::stamps() {
  const auto values = TRY(run("SELECT bucket, stamp FROM stamps"));
  std::map<std::string, std::string> stamps;
  for (std::size_t at = 0; at < values.size(); at += 2) stamps[values[at]] = values[at + 1];
  return stamps;
}

Result<void> KeyTable::set_stamp(const std::string& bucket, const std::string& stamp) {
  TRY(run("INSERT OR REPLACE INTO stamps VALUES (?, ?)", {bucket, stamp}));
  return {};
}

Result<void> KeyTable::clear_stamps() {
  TRY(run("DELETE FROM stamps"));
  return {};
}

}  // namespace objwire::store
