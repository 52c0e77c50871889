#include "store/index.hpp"

#include <sys/stat.h>

#include <thread>

#include "store/record.hpp"

namespace objwire::store {
namespace {

// The longest for which Linux gives successive changes to a file the same time.
constexpr std::chrono::milliseconds kClockTick{10};

}  // namespace

std::string stamp_of(const std::string& directory) {
  struct stat status{};
  if (stat(directory.c_str(), &status) != 0) return {};
  return fmt::format("{} {}.{}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

Index::Index(const DirectoryConfig& config) : config_(config) {
  for (const auto& [bucket, stamp] : open()) {
    if (stamp == stamp_of(layout_.objects(bucket))) covered_[bucket] = true;
  }
}

Index::~Index() {
  if (covered_.empty()) return;
  for (const auto& [bucket, lasting] : covered_) {
    const std::string stamp = stamp_of(layout_.objects(bucket));
    if (lasting && !stamp.empty()) std::ignore = table_->set_stamp(bucket, stamp);
  }
  // Whatever changes a bucket after this has to give it another stamp.
  std::this_thread::sleep_for(kClockTick);
}

std::map<std::string, std::string> Index::open() {
  const auto attempt = [&]() -> Result<std::map<std::string, std::string>> {
    auto table = TRY(KeyTable::open(layout_.index(), {.sync = config_.sync, .cache_bytes = config_.index_memory}));
    auto stamps = TRY(table->stamps());
    if (!stamps.empty()) TRY(table->clear_stamps());
    table_ = std::move(table);
    return stamps;
  };
  auto stamps = attempt();
  if (!stamps && stamps.error().code == kDamaged) {
    note_failure(stamps.error());
    stamps = attempt();
  }
  if (stamps) return std::move(*stamps);
  note_failure(stamps.error());
  return {};
}

void Index::note_failure(const Error& error) {
  ++failures_;
  if (error.code == kDamaged) {
    covered_.clear();
    table_.reset();
    KeyTable::destroy(layout_.index());
  }
  if (std::exchange(failing_, true) || !config_.warn) return;
  config_.warn(fmt::format("the index failed, so listings read every object until it is rebuilt: {}", error.message));
}

void Index::add(const std::string& bucket, std::span<const std::string> keys) {
  const std::lock_guard lock(mutex_);
  const auto added = table_ ? table_->insert(bucket, keys) : fail(ErrorKind::system, "it is not open");
  if (added) return;
  covered_.erase(bucket);
  note_failure(added.error());
}

void Index::remove(const ObjectName& name) {
  const std::lock_guard lock(mutex_);
  if (table_) std::ignore = table_->erase(name);
}

void Index::reset(const std::string& bucket, bool exists) {
  const std::lock_guard lock(mutex_);
  covered_.erase(bucket);
  if (table_ && table_->erase_bucket(bucket) && exists) covered_[bucket] = true;
}

std::optional<std::vector<std::string>> Index::keys_from(const std::string& bucket, const std::string& from,
                                                         std::size_t limit) {
  const std::lock_guard lock(mutex_);
  if (!covered_.contains(bucket)) return std::nullopt;
  auto keys = table_->keys_from(bucket, from, limit);
  if (keys) return std::move(*keys);
  note_failure(keys.error());
  return std::nullopt;
}

std::uint64_t Index::begin_scan() {
  const std::lock_guard lock(mutex_);
  if (!table_) open();
  return failures_;
}

void Index::end_scan(const std::string& bucket, std::uint64_t ticket, bool lasting) {
  const std::lock_guard lock(mutex_);
  if (!table_ || ticket != failures_) return;
  covered_[bucket] = lasting;
  failing_ = false;
}

}  // namespace objwire::store
