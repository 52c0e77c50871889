// What the server keeps objects in. Implement Storage to put the server in front of your own store.
//
// Threads: Storage is called from many threads at once; each reader or writer from one thread at a time.
// Errors: one of kind `s3` goes to the client as it is (NoSuchBucket, NoSuchKey, NoSuchUpload, ...). Any other error
// becomes a 500. So does an `s3` error that would mislead a client about its RDMA buffer, such as a 404 in the middle
// of a transfer.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "objwire/reads.hpp"
#include "objwire/result.hpp"

namespace objwire {

struct BucketInfo {
  std::string name;
  std::chrono::sys_seconds created;
};

struct PartInfo {
  std::uint32_t number = 0;
  ObjectInfo info;
};

struct UploadInfo {
  std::string id;
  std::string key;
  std::chrono::sys_seconds created;
  Headers headers;
};

struct ListQuery {
  std::string prefix;
  std::string delimiter;
  std::string after;  ///< Leave out keys and common prefixes that do not sort after this.
  std::size_t limit = 1000;
};

/// Both lists are in byte order, and together hold at most `limit` entries.
struct Listing {
  std::vector<ObjectInfo> objects;
  std::vector<std::string> common_prefixes;
  bool truncated = false;
};

/// Pages of the store itself, which stay valid and unchanged while `owner` lives.
struct Loan {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Decides, atomically with the change, whether the current object (null if there is none) may be replaced.
using Precondition = std::function<Result<void>(const ObjectInfo* current)>;

/// One small read of a batch or a queue. It has been authorised, and ends within the object.
struct Fetch {
  const std::uint64_t offset = 0;
  const std::span<std::byte> to;
  ReadStatus status = ReadStatus::failed;  ///< Set it to `ok` once `to` is filled, or to `changed`.
};

/// One whole version of an object, whatever happens to its key meanwhile.
class ObjectReader {
 public:
  virtual ~ObjectReader() = default;
  virtual const ObjectInfo& info() const = 0;
  /// Fills `to` with the object's bytes. The range ends within the object.
  virtual Result<void> read(std::uint64_t offset, std::span<std::byte> to) = 0;
  /// Serves up to a few thousand reads of a batch or a queue, in any order or in parallel.
  /// If there are many reads and the server can keep a loan of the whole object, it copies from that instead.
  virtual void gather(std::span<Fetch> fetches) {
    for (Fetch& fetch : fetches) {
      if (read(fetch.offset, fetch.to)) fetch.status = ReadStatus::ok;
    }
  }
  /// Lends exactly that range, so that the card sends it with no copy. Without a loan, the server calls read().
  virtual std::optional<Loan> lend(Range /*range*/) { return std::nullopt; }
  /// Names this version, so that the server can keep its loans for later requests, after this reader has gone. While
  /// one of them lives, no other version of the key may have that name. If it is empty, no loan is kept.
  virtual std::string identity() const { return {}; }
};

/// Destroying a writer before its commit leaves no trace.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;
  virtual Result<void> append(std::span<const std::byte> bytes) = 0;
  /// Makes the bytes visible, atomically. `precondition` may be empty.
  virtual Result<void> commit(const ObjectInfo& info, const Precondition& precondition) = 0;
};

/// The request on whose behalf a store is used. It has been authenticated and authorised.
struct RequestContext {
  std::string access_key;
  std::string operation;   ///< Such as "GetObject".
  std::string request_id;  ///< As in the response's x-amz-request-id.
  std::string version_id;  ///< Empty for the current version.
  Headers headers;         ///< All of the request's, including a customer's encryption key.
  /// How long one call of the store may take before the client is likely to have given up.
  std::chrono::milliseconds timeout{};
  /// Whether the server is ending its requests, so that a slow call should fail now. Call it only inside such a call.
  std::function<bool()> cancelled;
};

/// The parts of a RequestContext that a store supports. The server rejects a request that needs any other.
struct StorageFeatures {
  bool versions = false;       ///< It opens and removes the version that `version_id` names.
  bool customer_keys = false;  ///< It obeys the x-amz-server-side-encryption-customer-* headers.
};

class Storage {
 public:
  virtual ~Storage() = default;

  /// Returns a view of the store for one request, or null to use this store itself. The server keeps the result for as
  /// long as any reader or writer from it. Each object of a batch or a queue counts as a request.
  virtual Result<std::shared_ptr<Storage>> for_request(const RequestContext& /*context*/) { return nullptr; }
  virtual StorageFeatures features() const { return {}; }

  virtual Result<void> create_bucket(const std::string& bucket) = 0;
  virtual Result<void> find_bucket(const std::string& bucket) = 0;
  virtual Result<void> remove_bucket(const std::string& bucket) = 0;
  virtual Result<std::vector<BucketInfo>> list_buckets() = 0;

  virtual Result<std::unique_ptr<ObjectReader>> open(const ObjectName& name) = 0;
  virtual Result<std::unique_ptr<ObjectWriter>> create(const ObjectName& name) = 0;
  /// Succeeds if there is no such key.
  virtual Result<void> remove(const ObjectName& name) = 0;
  virtual Result<Listing> list(const std::string& bucket, const ListQuery& query) = 0;

  /// Returns the new upload's id.
  virtual Result<std::string> create_upload(const ObjectName& name, const Headers& headers) = 0;
  virtual Result<UploadInfo> find_upload(const ObjectName& name, const std::string& id) = 0;
  /// Up to `limit` uploads whose keys have `prefix` and whose (key, id) sorts after `after`, in that order.
  virtual Result<std::vector<UploadInfo>> list_uploads(const std::string& bucket, const std::string& prefix,
                                                       const std::pair<std::string, std::string>& after,
                                                       std::size_t limit) = 0;
  virtual Result<std::unique_ptr<ObjectWriter>> create_part(const ObjectName& name, const std::string& id,
                                                            std::uint32_t number) = 0;
  /// Returns the parts in the order of their numbers.
  virtual Result<std::vector<PartInfo>> list_parts(const ObjectName& name, const std::string& id) = 0;
  /// Joins the parts into the object and ends the upload. Fails with InvalidPart if a part's ETag has changed.
  virtual Result<void> complete_upload(const ObjectName& name, const std::string& id,
                                       const std::vector<PartInfo>& parts, const ObjectInfo& info,
                                       const Precondition& precondition) = 0;
  virtual Result<void> abort_upload(const ObjectName& name, const std::string& id) = 0;
};

struct DirectoryConfig {
  std::string root;                       ///< An empty or missing directory, or an earlier store.
  bool sync = true;                       ///< Reach the disk before acknowledging a change.
  std::uint64_t index_memory = 16 << 20;  ///< For caching the index of keys, which is on the disk.
  /// Gets a line for each damaged file that a listing leaves out, and when the index fails. It is called from many
  /// threads, and must not call the store.
  std::function<void(const std::string&)> warn;
};

/// A store in a directory, which one process at a time may open.
Result<std::shared_ptr<Storage>> open_directory(const DirectoryConfig& config);

}  // namespace objwire
