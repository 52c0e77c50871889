// Values that the client, the server and storage have in common.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace objwire {

/// HTTP headers in order, with lower-case names.
using Headers = std::vector<std::pair<std::string, std::string>>;

struct ObjectName {
  std::string bucket;
  std::string key;
};

/// Bytes of an object.
struct Range {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  bool operator==(const Range&) const = default;
};

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

/// `none` is for a PUT whose payload the client is not to read. Nothing then protects it on its way.
enum class Checksum { crc32, crc32c, crc64nvme, sha1, sha256, md5, none };

/// An object, or a part of an upload.
struct ObjectInfo {
  std::string key;
  std::uint64_t size = 0;
  std::string etag;  ///< With its quotes.
  std::chrono::sys_seconds modified;
  Headers headers;                        ///< Content type, user metadata and checksums.
  std::vector<std::uint64_t> part_sizes;  ///< Empty unless it came from a multipart upload.
};

/// Takes one line of text, without its end. It is called from many threads at once.
using LogHook = std::function<void(const std::string& line)>;

/// The extensions that one end is willing to use. Each needs `hello`; the last four need `token`.
struct Extensions {
  bool hello = true;
  bool token = true;
  bool rc = true;
  bool fence = true;
  bool batch = true;
  bool queue = true;
};

struct RdmaConfig {
  bool enabled = true;
  /// Device names, best first. Empty means every device.
  std::vector<std::string> devices;
  std::uint8_t port = 1;
  /// By default: RoCE v2 before v1, and IPv4 before global IPv6 before link-local. On InfiniBand, setting it also
  /// makes the client ask for global route headers.
  std::optional<std::uint8_t> gid_index;
  /// Whether to use DC on devices that have it.
  bool dc = true;
  std::uint64_t dc_key = 0xffeeddcc;
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  std::uint16_t pkey_index = 0;  ///< The place of the partition's key in the port's table.
};

}  // namespace objwire
