// The plain S3 that the protocol relies on: what a request asks for, ranges, and XML bodies.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/message.hpp"

namespace objwire::wire {

enum class Operation {
  get_object,
  put_object,
  upload_part,
  head_object,
  delete_object,
  copy_object,
  create_upload,
  complete_upload,
  abort_upload,
  create_bucket,
  delete_bucket,
  head_bucket,
  list_objects,
  control,
  other,
};

std::string_view name(Operation operation);

/// A path-style request, decoded.
struct S3Request {
  Operation operation = Operation::other;
  std::string bucket;
  std::string key;
  std::map<std::string, std::string> query;

  bool is_get() const { return operation == Operation::get_object; }
  bool is_put() const { return operation == Operation::put_object || operation == Operation::upload_part; }
  bool is_transfer() const { return is_get() || is_put(); }
  /// Empty if absent.
  std::string parameter(const std::string& name) const;
  /// 0 if absent or not a number.
  std::uint64_t part_number() const;
};

S3Request classify(const trace::Request& request);

/// The decoded parameters of a request target, in order.
std::vector<std::pair<std::string, std::string>> parse_query(std::string_view target);

std::string make_target(std::string_view bucket, std::string_view key = "",
                        const std::map<std::string, std::string>& query = {});

/// Some bytes of an object.
struct Span {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  std::uint64_t end() const { return offset + length; }
  bool operator==(const Span&) const = default;
};

/// One range of a Range header: "first-last", "first-" or, with no `first`, the `last` bytes.
struct ByteRange {
  std::optional<std::uint64_t> first;
  std::optional<std::uint64_t> last;

  /// Nothing if an object of this size has no such bytes.
  std::optional<Span> resolve(std::uint64_t size) const;
};

/// Nothing for any other value, which S3 ignores.
std::optional<ByteRange> parse_range(std::string_view value);

struct ContentRange {
  Span span;
  std::uint64_t total = 0;
};

std::optional<ContentRange> parse_content_range(std::string_view value);
std::string format_content_range(const ContentRange& range);

/// The payload of a PUT over HTTP, with any aws-chunked framing removed. Nothing if that framing is broken.
std::optional<trace::Content> decoded_body(const trace::Request& request);

/// The text of every element called `element`, in order. Empty if the body is not XML.
std::vector<std::string> xml_values(const trace::Content& body, const char* element);
/// The first of them, or an empty string.
std::string xml_value(const trace::Content& body, const char* element);
std::string xml_escape(std::string_view text);

struct CompletedPart {
  std::uint64_t number = 0;
  std::string etag;
  std::map<std::string, std::string> checksums;  // The key is the algorithm, such as crc32.
};
/// The kind of checksum that CompleteMultipartUpload has to list for each part, going by the request that created the
/// upload. Empty if there is none.
std::string listed_checksum(const trace::Request& creation);
std::vector<CompletedPart> parse_completion(const trace::Content& body);
trace::Content format_completion(const std::vector<CompletedPart>& parts);

/// The start of the names of SSE-C's three headers. Every request that moves or describes the object needs them.
inline constexpr std::string_view customer_key_prefix = "x-amz-server-side-encryption-customer-";
trace::Headers customer_key_of(const trace::Headers& headers);

trace::Response error_response(unsigned status, std::string_view code, std::string_view message = "");

/// "404 NoSuchKey", safe to show.
std::string describe_status(const trace::Response& response);

/// An ETag without its quotes.
std::string bare_etag(std::string_view etag);

}  // namespace objwire::wire
