// Pages of a bucket's keys: from the index where that covers the bucket, and otherwise from a scan that rebuilds it.
#include <algorithm>
#include <map>

#include "store/directory.hpp"

namespace objwire::store {
namespace {

constexpr std::size_t kMostKeysAtOnce = 256;

// The common prefix that stands for a key in the listing, if there is one. The key has the query's prefix.
std::optional<std::string> group_of(const std::string& key, const ListQuery& query) {
  const auto at = query.delimiter.empty() ? key.npos : key.find(query.delimiter, query.prefix.size());
  if (at == key.npos) return std::nullopt;
  return key.substr(0, at + query.delimiter.size());
}

// The first string that sorts after all those with this prefix.
std::optional<std::string> past_prefix(std::string prefix) {
  while (prefix.ends_with('\xff')) prefix.pop_back();
  if (prefix.empty()) return std::nullopt;
  prefix.back() = static_cast<char>(prefix.back() + 1);
  return prefix;
}

// Keeps the first entries of a listing, whatever order they come in.
class Page {
 public:
  explicit Page(const ListQuery& query) : query_(query) {}

  void offer(const ObjectInfo& object) {
    if (!object.key.starts_with(query_.prefix)) return;
    const auto group = group_of(object.key, query_);
    std::string name = group.value_or(object.key);
    if (name <= query_.after) return;
    auto& entry = entries_[std::move(name)];
    if (!group) entry = ObjectInfo{object.key, object.size, object.etag, object.modified};
    if (entries_.size() > query_.limit) {
      entries_.erase(std::prev(entries_.end()));
      truncated_ = true;
    }
  }

  bool truncated() const { return truncated_; }

  Listing finish() const {
    Listing listing{.truncated = truncated_};
    for (const auto& [name, object] : entries_) {
      object ? listing.objects.push_back(*object) : listing.common_prefixes.push_back(name);
    }
    return listing;
  }

 private:
  const ListQuery& query_;
  std::map<std::string, std::optional<ObjectInfo>> entries_;
  bool truncated_ = false;
};

}  // namespace

Result<Listing> Directory::list(const std::string& bucket, const ListQuery& query) {
  TRY(find_bucket(bucket));
  if (auto listing = TRY(list_from_index(bucket, query))) return std::move(*listing);
  return list_by_scan(bucket, query);
}

Result<std::unique_ptr<Record>> Directory::open_indexed(const ObjectName& name) {
  const std::string path = layout_.object(name);
  auto record = open_object(path, name);
  if (record && !*record) {
    const std::lock_guard lock(lock_for(path));
    if (!exists(path)) index_.remove(name);
  }
  return unless_damaged(std::move(record));
}

Result<std::optional<Listing>> Directory::list_from_index(const std::string& bucket, const ListQuery& query) {
  Page page(query);
  std::optional<std::string> from = std::max(query.prefix, query.after + '\0');
  // Of a group only one key is needed, so after each group the batches start small again.
  for (std::size_t batch = 1; from;) {
    const auto keys = index_.keys_from(bucket, *from, batch);
    if (!keys) return std::nullopt;
    if (keys->empty()) break;
    from = keys->back() + '\0';
    batch = std::min(2 * batch, kMostKeysAtOnce);
    for (const std::string& key : *keys) {
      if (!key.starts_with(query.prefix)) return page.finish();
      const auto record = TRY(open_indexed({bucket, key}));
      if (!record) continue;
      page.offer(record->info());
      if (page.truncated()) return page.finish();
      if (const auto group = group_of(key, query)) {
        from = past_prefix(*group);
        batch = 1;
        break;
      }
    }
  }
  return page.finish();
}

Result<Listing> Directory::list_by_scan(const std::string& bucket, const ListQuery& query) {
  const std::uint64_t ticket = index_.begin_scan();
  const std::string objects = layout_.objects(bucket) + '/';
  Page page(query);
  bool sound = true;
  // Files come in no order. Large sorted batches touch each page of the index only a few times.
  std::vector<std::string> batch;
  std::size_t batch_bytes = 0;
  const auto flush = [&] {
    std::ranges::sort(batch);
    index_.add(bucket, batch);
    batch.clear();
    batch_bytes = 0;
  };
  const auto visit = [&](const std::string& file) -> Result<void> {
    auto opened = open_object(objects + file);
    sound = sound && opened;
    const auto record = TRY(unless_damaged(std::move(opened)));
    if (!record) return {};
    page.offer(record->info());
    batch_bytes += sizeof(std::string) + batch.emplace_back(record->info().key).size();
    if (batch_bytes > config_.index_memory / 4) flush();
    return {};
  };
  TRY(for_each_name(objects, visit));
  flush();
  index_.end_scan(bucket, ticket, sound);
  return page.finish();
}

}  // namespace objwire::store
