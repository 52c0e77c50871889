#include "store/layout.hpp"

#include <filesystem>

namespace objwire::store {

std::optional<std::string> Layout::bucket_in(const std::string& entry) const {
  if (!entry.ends_with(kBucketSuffix)) return std::nullopt;
  auto name = percent_decode(entry.substr(0, entry.size() - kBucketSuffix.size()));
  const std::string path = buckets() + '/' + entry;
  std::error_code ignored;
  if (!name || bucket(*name) != path || !std::filesystem::is_directory(path, ignored)) return std::nullopt;
  return name;
}

}  // namespace objwire::store
