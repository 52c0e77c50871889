#include "store/object.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "protocol/checksum.hpp"
#include "protocol/chunked.hpp"
#include "protocol/range.hpp"
#include "protocol/xml.hpp"

namespace b {
namespace {

constexpr const char* http_date = "%a, %d %b %Y %H:%M:%S GMT";
constexpr std::array content_headers = {"Content-Type",     "Cache-Control",    "Content-Disposition",
                                        "Content-Encoding", "Content-Language", "Expires"};

class ObjectSource : public Source {
 public:
  ObjectSource(std::shared_ptr<const Object> object, uint64_t offset, uint64_t length)
      : object_(std::move(object)), offset_(offset), remaining_(length) {}

  size_t read(std::span<char> into) override {
    if (remaining_ == 0) return 0;
    while (offset_ >= object_->parts[part_]->bytes.size()) offset_ -= object_->parts[part_++]->bytes.size();
    const size_t count = object_->parts[part_]->bytes.copy(into.data(), std::min(into.size(), remaining_), offset_);
    offset_ += count;
    remaining_ -= count;
    return count;
  }

 private:
  std::shared_ptr<const Object> object_;
  size_t part_ = 0;
  uint64_t offset_;  // From the start of that part.
  uint64_t remaining_;
};

/// Whether the object is newer than the date in the header `name`; none without such a date.
std::optional<bool> modified_since(const Object& object, const Request& request, std::string_view name) {
  std::tm parts{};
  if (!strptime(request.headers.get(name).value_or("").c_str(), http_date, &parts)) return std::nullopt;
  return WallClock::to_time_t(object.modified) > timegm(&parts);
}

/// None for the whole object.
std::optional<ContentRange> select_bytes(const Object& object, const Request& request) {
  if (request.query.contains("partNumber")) {
    if (request.headers.has("range")) throw S3Error(400, "InvalidRequest", "Send Range or partNumber, not both.");
    const uint64_t number = parse_number(request.parameter("partNumber")).value_or(0);
    if (number < 1 || number > object.parts.size()) throw S3Error(416, "InvalidPartNumber", "There is no such part.");
    uint64_t first = 0;
    for (size_t i = 0; i + 1 < number; ++i) first += object.parts[i]->bytes.size();
    const uint64_t length = object.parts[number - 1]->bytes.size();
    if (object.size() == 0) return std::nullopt;
    if (length == 0) throw S3Error(416, "InvalidRange", "The part is empty.");
    return ContentRange{first, first + length - 1, object.size()};
  }
  const auto range = Range::parse(request.headers.get("range").value_or(""));
  if (!range) return std::nullopt;
  if (const auto selected = range->select(object.size())) return selected;
  throw S3Error(416, "InvalidRange", "The range starts past the end of the object.");
}

/// Adds the checksums of the whole object or of one part. A range has none.
void add_checksums(const Object& object, const Request& request, Response& response) {
  const auto number = parse_number(request.parameter("partNumber"));
  if (object.checksums.fields.empty() || (response.status == 206 && !number)) return;
  const Headers& checksums = number ? object.parts.at(*number - 1)->checksums : object.checksums;
  for (const auto& [name, value] : checksums.fields) response.headers.add(name, value);
  response.headers.add(checksum_type_header, object.checksum_type());
}

}  // namespace

Reservation::Reservation(std::atomic<uint64_t>& free, uint64_t bytes) : free_(free), bytes_(bytes) {
  uint64_t before = free_;
  do {
    if (before < bytes)
      throw S3Error(507, "InsufficientStorage",
                    "The server's memory is full. Delete objects, or raise --memory-limit.");
  } while (!free_.compare_exchange_weak(before, before - bytes));
}

uint64_t Object::size() const {
  uint64_t sum = 0;
  for (const auto& part : parts) sum += part->bytes.size();
  return sum;
}

std::string Object::checksum_type() const {
  const bool counted = !checksums.fields.empty() && checksums.fields[0].second.find('-') != std::string::npos;
  return counted ? "COMPOSITE" : "FULL_OBJECT";
}

std::string Part::etag() const { return '"' + to_hex(md5) + '"'; }

Headers metadata_of(const Headers& headers) {
  Headers kept;
  for (const auto& [spelling, value] : headers.fields) {
    const auto name = lower(spelling);
    if (name.starts_with("x-amz-meta-")) kept.add(name, value);
  }
  for (const char* name : content_headers) {
    if (const auto value = headers.get(name)) kept.add(name, *value);
  }
  remove_aws_chunked(kept);
  return kept;
}

Headers checksums_of(const Headers& headers) {
  Headers kept;
  for (const auto& [name, value] : headers.fields) {
    if (checksum_in(name)) kept.set(lower(name), value);
  }
  return kept;
}

std::string checksum_elements(const Headers& checksums) {
  std::string elements;
  for (const auto& [name, value] : checksums.fields)
    elements += xml_element("Checksum" + upper(checksum_in(name).value()), value);
  return elements;
}

std::string user_element(std::string_view name) {
  return fmt::format("<{0}><ID>objwire-b</ID><DisplayName>objwire-b</DisplayName></{0}>", name);
}

bool names_etag(std::string_view condition, std::string_view etag) {
  return std::ranges::any_of(split(condition, ','), [&](std::string_view entry) {
    entry = trim(entry);
    return entry == "*" || entry == etag || entry == etag.substr(1, etag.size() - 2);
  });
}

Response read_object(std::shared_ptr<const Object> object, const Request& request) {
  const auto match = request.headers.get("if-match"), none_match = request.headers.get("if-none-match");
  if (match ? !names_etag(*match, object->etag) : modified_since(*object, request, "if-unmodified-since") == true) {
    throw S3Error(412, "PreconditionFailed", "The object does not meet the request's condition.");
  }
  Response response{.headers = object->metadata};
  response.headers.add("ETag", object->etag);
  response.headers.add("Last-Modified", format_time(object->modified, http_date));
  if (none_match ? names_etag(*none_match, object->etag)
                 : modified_since(*object, request, "if-modified-since") == false) {
    response.status = 304;
    return response;
  }

  const auto selected = select_bytes(*object, request);
  response.headers.add("Accept-Ranges", "bytes");
  if (!response.headers.has("content-type")) response.headers.add("Content-Type", "application/octet-stream");
  for (const char* name : content_headers) {
    const auto wanted = request.query.find("response-" + lower(name));
    if (wanted == request.query.end()) continue;
    if (!is_header(name, wanted->second)) throw S3Error(400, "InvalidArgument", wanted->first + " has a line break.");
    response.headers.set(name, wanted->second);
  }
  if (!object->completion.empty() && request.query.contains("partNumber")) {
    response.headers.add("x-amz-mp-parts-count", std::to_string(object->parts.size()));
  }
  if (selected) {
    response.status = 206;
    response.headers.add("Content-Range", selected->text());
  }
  if (request.headers.get(checksum_mode_header) == "ENABLED") add_checksums(*object, request, response);
  response.length = selected ? selected->length() : object->size();
  response.body = std::make_unique<ObjectSource>(std::move(object), selected ? selected->first : 0, *response.length);
  return response;
}

}  // namespace b
