#include "store/multipart.hpp"

#include <fmt/core.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/checksum.hpp"
#include "protocol/s3.hpp"
#include "store/listing.hpp"

namespace b {
namespace {

bool describes(XmlRecord& entry, const Part& part) {
  for (const auto& [element, value] : entry) {
    if (!element.starts_with("Checksum") || value.empty()) continue;
    if (part.checksums.get("x-amz-checksum-" + element.substr(8)) != value) return false;
  }
  return names_etag(entry["ETag"], part.etag());
}

std::string digest_of_part(std::string_view name, const Part& part) {
  const auto known = part.checksums.get(checksum_header(name));
  return known ? from_base64(*known).value() : digest_of(name, part.bytes);
}

std::string composite_checksum(std::string_view name, const Object& object) {
  Digest digest(name);
  for (const auto& part : object.parts) digest.update(digest_of_part(name, *part));
  return fmt::format("{}-{}", to_base64(digest.finish()), object.parts.size());
}

std::string full_checksum(std::string_view name, const Object& object) {
  if (!name.starts_with("crc")) {
    Digest digest(name);
    for (const auto& part : object.parts) digest.update(part->bytes);
    return to_base64(digest.finish());
  }
  std::string crc = digest_of(name, "");
  for (const auto& part : object.parts) crc = combine_crcs(name, crc, digest_of_part(name, *part), part->bytes.size());
  return to_base64(crc);
}

/// A client may leave out the "-N" of a composite checksum.
bool is_claim_of(std::string_view claim, std::string_view checksum) {
  return claim == checksum || claim == checksum.substr(0, checksum.find('-'));
}

}  // namespace

MultipartUpload::MultipartUpload(const Request& create, std::unique_ptr<Reservation> room)
    : key_(create.key()),
      object_{.room = std::move(room), .metadata = metadata_of(create.headers)},
      algorithm_(lower(create.headers.get(checksum_algorithm_header).value_or(""))),
      checksum_type_(upper(create.headers.get(checksum_type_header).value_or(""))) {
  if (algorithm_.empty() && checksum_type_.empty()) return;
  if (checksum_type_.empty()) checksum_type_ = algorithm_ == "crc64nvme" ? "FULL_OBJECT" : "COMPOSITE";
  const bool full = checksum_type_ == "FULL_OBJECT" && algorithm_.starts_with("crc");
  const bool composite = checksum_type_ == "COMPOSITE" && !algorithm_.empty() && algorithm_ != "crc64nvme";
  if (!full && !composite)
    throw S3Error(400, "InvalidRequest", "x-amz-checksum-type does not fit x-amz-checksum-algorithm.");
}

Headers MultipartUpload::checksum_headers() const {
  Headers headers;
  if (algorithm_.empty()) return headers;
  headers.add(checksum_algorithm_header, upper(algorithm_));
  headers.add(checksum_type_header, checksum_type_);
  return headers;
}

std::string MultipartUpload::checksum_settings() const {
  if (algorithm_.empty()) return "";
  return xml_element("ChecksumAlgorithm", upper(algorithm_)) + xml_element("ChecksumType", checksum_type_);
}

const Part& MultipartUpload::add_part(const Request& request, Part part) {
  const uint64_t number = parse_number(request.parameter("partNumber")).value_or(0);
  if (number < 1 || number > max_parts)
    throw S3Error(400, "InvalidArgument", "A part needs a partNumber from 1 to 10000.");
  if (!algorithm_.empty() && !part.checksums.has(checksum_header(algorithm_))) {
    if (!part.checksums.fields.empty())
      throw S3Error(400, "InvalidRequest",
                    "The upload's kind of checksum is " + algorithm_ + ", and the part has another.");
    part.checksums.add(checksum_header(algorithm_), to_base64(digest_of(algorithm_, part.bytes)));
  }
  last_active_ = Clock::now();
  return *(parts_[number] = std::make_shared<const Part>(std::move(part)));
}

Response MultipartUpload::list_parts(const Request& request) const {
  const uint64_t marker = parse_number(request.parameter("part-number-marker")).value_or(0);
  const uint64_t most = page_size(request, "max-parts");
  uint64_t last = marker;
  std::string entries;
  auto next = parts_.upper_bound(marker);
  for (uint64_t room = most; room > 0 && next != parts_.end(); --room, ++next) {
    const Part& part = *next->second;
    last = next->first;
    entries += fmt::format("<Part><PartNumber>{}</PartNumber>{}{}<Size>{}</Size>{}</Part>", last,
                           xml_element("LastModified", iso_time(part.modified)), xml_element("ETag", part.etag()),
                           part.bytes.size(), checksum_elements(part.checksums));
  }
  std::string head = xml_element("Bucket", request.bucket()) + xml_element("Key", key_);
  head += xml_element("UploadId", request.parameter("uploadId")) + user_element("Initiator") + user_element("Owner");
  head += xml_element("StorageClass", "STANDARD") + checksum_settings();
  head += fmt::format("<PartNumberMarker>{}</PartNumberMarker><NextPartNumberMarker>{}</NextPartNumberMarker>", marker,
                      last);
  head += fmt::format("<MaxParts>{}</MaxParts><IsTruncated>{}</IsTruncated>", most, next != parts_.end());
  return xml_response(200, "ListPartsResult", head + entries);
}

/// Gives the object the checksum that the upload declared, or else any that the request claims for it.
void MultipartUpload::add_checksum(Object& whole, const Request& request, bool consecutive) const {
  if (const auto type = request.headers.get(checksum_type_header);
      type && !algorithm_.empty() && upper(*type) != checksum_type_)
    throw S3Error(400, "BadDigest", "x-amz-checksum-type is not that of the upload.");
  for (const auto name : checksum_names) {
    const std::string header = checksum_header(name);
    const auto claim = checksums_of(request.headers).get(header);
    if (!claim && name != algorithm_) continue;
    const std::string of_parts = composite_checksum(name, whole);
    const bool composite = name == algorithm_ ? checksum_type_ == "COMPOSITE" : is_claim_of(*claim, of_parts);
    if (composite && !consecutive)
      throw S3Error(400, "InvalidPartOrder", "With a composite checksum, the parts are numbered 1, 2, 3 and so on.");
    const std::string checksum = composite ? of_parts : full_checksum(name, whole);
    if (claim && !is_claim_of(*claim, checksum))
      throw S3Error(400, "BadDigest", header + " is not that of the object.");
    if (name == algorithm_ || whole.checksums.fields.empty()) whole.checksums = {{{header, checksum}}};
  }
}

Object MultipartUpload::assemble(const Request& request, std::string_view list) const {
  auto entries = xml_records(list, "/CompleteMultipartUpload/Part");
  if (entries.empty()) throw S3Error(400, "MalformedXML", "List each part with its PartNumber and ETag.");
  Object whole = object_;
  std::string digests;
  uint64_t previous = 0;
  for (XmlRecord& entry : entries) {
    const auto part = parts_.find(parse_number(trim(entry["PartNumber"])).value_or(0));
    if (part == parts_.end() || !describes(entry, *part->second))
      throw S3Error(400, "InvalidPart", "A listed part was not uploaded, or has another ETag or checksum.");
    if (std::exchange(previous, part->first) >= part->first)
      throw S3Error(400, "InvalidPartOrder", "List the parts in ascending order.");
    whole.parts.push_back(part->second);
    digests += part->second->md5;
  }
  if (const auto size = request.headers.get("x-amz-mp-object-size"); size && parse_number(*size) != whole.size())
    throw S3Error(400, "InvalidRequest", "x-amz-mp-object-size is not the size of the listed parts.");
  add_checksum(whole, request, previous == entries.size());
  whole.completion = completion_of(request, list);
  whole.etag = fmt::format("\"{}-{}\"", to_hex(digest_of("md5", digests)), entries.size());
  whole.modified = WallClock::now();
  return whole;
}

std::string completion_of(const Request& request, std::string_view list) {
  std::string text = xml_element("UploadId", request.parameter("uploadId"));
  for (XmlRecord& entry : xml_records(list, "/CompleteMultipartUpload/Part")) {
    std::erase(entry["ETag"], '"');
    text += xml_element("PartNumber", trim(entry["PartNumber"])) + xml_element("ETag", trim(entry["ETag"]));
  }
  return sha256_hex(text);
}

}  // namespace b
