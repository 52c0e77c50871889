// What a GET or a PUT takes, and what it gives.
#pragma once

#include "client/mover.hpp"

namespace b {

inline constexpr const char* default_checksum = "crc32c";

/// What a call is about.
struct Call {
  std::string bucket;
  std::string key;
  Headers headers;  ///< Conditions, metadata, tags, encryption and retention.
  Deadline deadline;

  Request request(std::string method) const { return {std::move(method), "/" + bucket + "/" + key, {}, headers}; }
};

/// Which bytes a GET is for. By default, the whole of the newest version.
struct Selection {
  struct Span {
    uint64_t offset = 0;
    uint64_t length = 0;
  };
  std::optional<Span> range;
  uint32_t part_number = 0;
  std::optional<std::string> version_id;
  /// Whether to check the bytes against the stored checksum, if they are the whole object (SUM-8).
  bool verify = false;
};

/// How many bytes each path carried.
struct Tally {
  uint64_t rdma = 0;
  uint64_t http = 0;

  void add(const Moved& moved) { (moved.by_rdma ? rdma : http) += moved.bytes; }
  uint64_t bytes() const { return rdma + http; }
  const char* path() const { return rdma == 0 ? "http" : http == 0 ? "rdma" : "mixed"; }
};

inline std::string version_of(const Headers& headers) { return headers.get("x-amz-version-id").value_or(""); }

struct Fetched {
  Tally tally;
  uint64_t object_size = 0;
  std::string etag;
  std::string version_id;  ///< Empty if the server gave none.
};

/// What a PUT moved, and the object that it made. A text is empty if the server gave none.
struct Stored : Tally {
  std::string etag;
  std::string version_id;
};

/// Gives `length` bytes of a payload from `offset`, in order. They are only read, and only until the next call. It
/// gives fewer only at the end of a payload whose size is not known.
using PayloadReader = std::function<std::span<char>(uint64_t offset, uint64_t length)>;

}  // namespace b
