#include "store/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "protocol/xml.hpp"

namespace b {
namespace {

S3Error invalid(const std::string& name) { return {400, "InvalidArgument", "The value of " + name + " is not valid."}; }

/// The key or common prefix after which the page starts.
std::string start_of(const Request& request) {
  const auto token = from_hex(request.parameter("continuation-token"));
  if (!token) throw invalid("continuation-token");
  return std::max({*token, request.parameter("start-after"), request.parameter("marker")});
}

}  // namespace

uint64_t page_size(const Request& request, const std::string& name) {
  const auto asked = request.query.contains(name) ? parse_number(request.parameter(name)) : UINT64_MAX;
  if (!asked) throw invalid(name);
  return std::min<uint64_t>(*asked, 1000);
}

Response list_objects(const Objects& objects, const Request& request) {
  const bool version_2 = request.query.contains("list-type"), encoded = request.query.contains("encoding-type");
  if (version_2 && request.parameter("list-type") != "2") throw invalid("list-type");
  if (encoded && request.parameter("encoding-type") != "url") throw invalid("encoding-type");
  const auto name_element = [&](std::string_view element, const std::string& name) {
    return xml_element(element, encoded ? percent_encode(name, true) : name);
  };
  const std::string prefix = request.parameter("prefix"), delimiter = request.parameter("delimiter");
  const uint64_t most = page_size(request, "max-keys");
  const std::string owner = !version_2 || request.parameter("fetch-owner") == "true" ? user_element("Owner") : "";

  std::string last = start_of(request), contents, groups;
  uint64_t count = 0;
  bool truncated = false;
  auto next = objects.lower_bound(std::max(prefix, last));
  while (most > 0 && next != objects.end() && next->first.starts_with(prefix)) {
    const auto& [key, object] = *next;
    const size_t cut = delimiter.empty() ? key.npos : key.find(delimiter, prefix.size());
    const std::string name = cut == key.npos ? key : key.substr(0, cut + delimiter.size());
    next = cut == key.npos ? std::next(next) : objects.lower_bound(name + '\xff');  // UTF-8 has no such byte.
    if (name <= last) continue;
    truncated = count == most;
    if (truncated) break;
    ++count;
    last = name;
    if (cut != key.npos) {
      groups += "<CommonPrefixes>" + name_element("Prefix", name) + "</CommonPrefixes>";
    } else {
      contents += fmt::format("<Contents>{}{}{}<Size>{}</Size>{}<StorageClass>STANDARD</StorageClass></Contents>",
                              name_element("Key", key), xml_element("LastModified", iso_time(object->modified)),
                              xml_element("ETag", object->etag), object->size(), owner);
    }
  }

  // Clients decode the prefix only in version 2.
  std::string head = xml_element("Name", request.bucket()) +
                     (version_2 ? name_element("Prefix", prefix) : xml_element("Prefix", prefix));
  head += fmt::format("<MaxKeys>{}</MaxKeys><IsTruncated>{}</IsTruncated>", most, truncated);
  if (!delimiter.empty()) head += name_element("Delimiter", delimiter);
  if (!version_2) head += name_element("Marker", request.parameter("marker"));
  for (const auto& [parameter, element] : {std::pair{"encoding-type", "EncodingType"},
                                           {"start-after", "StartAfter"},
                                           {"continuation-token", "ContinuationToken"}}) {
    if (request.query.contains(parameter)) head += name_element(element, request.parameter(parameter));
  }
  if (version_2) head += xml_element("KeyCount", std::to_string(count));
  if (truncated)
    head += version_2 ? xml_element("NextContinuationToken", to_hex(last)) : name_element("NextMarker", last);
  return xml_response(200, "ListBucketResult", head + contents + groups);
}

Response list_uploads(const Uploads& uploads, const Request& request) {
  using Place = std::pair<std::string, std::string>;  // A key, and an upload's id.
  const std::string prefix = request.parameter("prefix");
  const Place marker{request.parameter("key-marker"), request.parameter("upload-id-marker")};
  const uint64_t most = page_size(request, "max-uploads");
  std::set<Place> places;
  for (const auto& [id, upload] : uploads) {
    const Place place{upload.key(), id};
    const bool follows = marker.second.empty() ? place.first > marker.first : place > marker;
    if (follows && upload.key().starts_with(prefix)) places.insert(place);
  }

  std::string entries;
  Place last;
  auto next = places.begin();
  for (uint64_t room = most; room > 0 && next != places.end(); --room) {
    last = *next++;
    const MultipartUpload& upload = uploads.at(last.second);
    entries += "<Upload>" + xml_element("Key", last.first) + xml_element("UploadId", last.second);
    entries += user_element("Initiator") + user_element("Owner") + xml_element("StorageClass", "STANDARD");
    entries += xml_element("Initiated", iso_time(upload.initiated())) + upload.checksum_settings() + "</Upload>";
  }
  std::string head = xml_element("Bucket", request.bucket()) + xml_element("Prefix", prefix);
  head += xml_element("KeyMarker", marker.first) + xml_element("UploadIdMarker", marker.second);
  head += xml_element("NextKeyMarker", last.first) + xml_element("NextUploadIdMarker", last.second);
  head += fmt::format("<MaxUploads>{}</MaxUploads><IsTruncated>{}</IsTruncated>", most, next != places.end());
  return xml_response(200, "ListMultipartUploadsResult", head + entries);
}

}  // namespace b
