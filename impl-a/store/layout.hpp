// Where things lie under a store's root. docs/store.md describes it.
#pragma once

#include "base/digest.hpp"
#include "base/text.hpp"

namespace objwire::store {

/// Names the file that describes a bucket or an upload, in its directory.
inline constexpr const char* kAbout = "/about";
inline constexpr std::string_view kBucketSuffix = ".bucket";

struct Layout {
  std::string root;

  std::string buckets() const { return root + "/buckets"; }
  /// The suffix and the escaping make any name one harmless component of a path.
  std::string bucket(const std::string& name) const {
    return buckets() + '/' + percent_encode(name) + std::string(kBucketSuffix);
  }
  std::string objects(const std::string& name) const { return bucket(name) + "/objects"; }
  std::string object(const ObjectName& name) const { return objects(name.bucket) + '/' + sha256_hex(name.key); }
  std::string uploads(const std::string& name) const { return bucket(name) + "/uploads"; }
  std::string upload(const std::string& name, const std::string& id) const { return uploads(name) + '/' + id; }
  std::string index() const { return root + "/index.db"; }

  /// The bucket that an entry of buckets/ holds, if it holds one.
  std::optional<std::string> bucket_in(const std::string& entry) const;
};

}  // namespace objwire::store
