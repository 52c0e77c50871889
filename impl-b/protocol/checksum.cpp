#include "protocol/checksum.hpp"

#include <fmt/core.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/s3.hpp"

namespace b {
namespace {

/// The N of a text that ends in "-N", or 0 if that is no number of parts.
uint64_t part_count_in(std::string_view text) {
  if (text.ends_with('"')) text.remove_suffix(1);
  const size_t dash = text.find('-');
  const uint64_t count = dash == text.npos ? 0 : parse_number(text.substr(dash + 1)).value_or(0);
  return count <= max_parts ? count : 0;
}

}  // namespace

std::optional<StoredChecksum> StoredChecksum::parse(const Headers& headers) {
  for (const auto name : checksum_names) {
    const std::string value = headers.get(checksum_header(name)).value_or("");
    if (value.empty()) continue;
    const size_t dash = value.find('-');
    const bool counted = dash != value.npos;
    const std::string digest = from_base64(value.substr(0, dash)).value_or("");
    const uint64_t parts = part_count_in(counted ? value : headers.get("etag").value_or(""));
    if (digest.size() != Digest(name).size() || (counted && parts == 0))
      throw Failure(
          fmt::format("the server's {} is not a checksum: {}", checksum_header(name), printable(value.substr(0, 100))));
    const auto type = headers.get(checksum_type_header);
    return StoredChecksum{name, digest, counted || type == "COMPOSITE", !type && parts > 0, parts};
  }
  return std::nullopt;
}

}  // namespace b
