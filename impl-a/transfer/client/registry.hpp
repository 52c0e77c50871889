// Standing registrations.
#pragma once

#include <map>

#include "rdma/region.hpp"
#include "transfer/client/paths.hpp"

namespace objwire::client {

/// Revokes, or else cuts the path off from the fabric. Returns false in that case.
bool revoke(rdma::Grant& grant, Path& path);

/// Safe to use from many threads.
class Standing {
 public:
  explicit Standing(const Buffer& whole) : buffer(whole) {}
  Standing(const Standing&) = delete;
  ~Standing();

  const Buffer buffer;

  /// Registers the buffer in advance, which shows whether it can be. Call it before the object is shared.
  Result<void> prepare(Path& path);
  /// Made on first use, and again at fresh addresses after it has been revoked.
  Result<std::shared_ptr<rdma::Grant>> grant(Path& path, Direction direction);

 private:
  using Use = std::pair<Path*, Direction>;

  std::mutex mutex_;
  std::map<Use, std::shared_ptr<rdma::Grant>> grants_;
  std::optional<Use> spare_;  ///< The grant that prepare() made, until the first call comes.
};

/// Safe to use from many threads.
class Registry {
 public:
  Result<void> add(const Buffer& buffer, const Paths& paths);
  Result<void> remove(const Buffer& buffer);
  /// The registration that covers a buffer, or null. It is busy while the result is held.
  std::shared_ptr<Standing> find(const Buffer& buffer);

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Standing>> standings_;
};

}  // namespace objwire::client
