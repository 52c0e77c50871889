// The target of a path-style S3 request.
#pragma once

#include "base/error.hpp"
#include "base/message.hpp"

namespace objwire::protocol {

using Query = std::vector<std::pair<std::string, std::string>>;

/// Everything in it is decoded.
struct Target {
  std::string path;
  Query query;

  /// Fails with 400.
  static Result<Target> parse(std::string_view wire);
  static Target of(const ObjectName& name, Query query = {});
  /// In the canonical form of Signature Version 4.
  std::string encoded_path() const;
  std::string encoded_query() const;
  std::string to_string() const;

  ObjectName name() const;
  std::optional<std::string> parameter(std::string_view key) const { return find_header(query, key); }
};

/// These fail with 400.
Result<void> check_bucket_name(std::string_view bucket);
/// Also refuses what S3 forbids or reserves. A bucket that exists already may have such a name.
Result<void> check_new_bucket_name(std::string_view bucket);
Result<void> check_key(std::string_view key);

}  // namespace objwire::protocol
