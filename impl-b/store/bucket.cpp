#include "store/bucket.hpp"

#include <fmt/core.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol/checksum.hpp"
#include "protocol/s3.hpp"

namespace b {

void Bucket::check_upload(const Request& request) const {
  if (!request.query.contains("uploadId")) return;
  const auto found = uploads_.find(request.parameter("uploadId"));
  if (found == uploads_.end() || found->second.key() != request.key())
    throw S3Error(404, "NoSuchUpload", "The upload does not exist.");
}

void Bucket::expire_uploads(Clock::time_point cutoff) {
  std::erase_if(uploads_, [&](const auto& entry) { return entry.second.last_active() < cutoff; });
}

Response Bucket::handle(Operation operation, const Request& request, Part body) {
  if (operation != Operation::complete_upload) check_upload(request);
  if (request.query.contains("versionId") && request.parameter("versionId") != "null") {
    throw S3Error(404, "NoSuchVersion", "This server keeps no versions.");
  }
  switch (operation) {
    case Operation::head_bucket: return {};
    case Operation::get_location: return xml_response(200, "LocationConstraint", "");
    case Operation::list_objects: return list_objects(objects_, request);
    case Operation::list_uploads: return list_uploads(uploads_, request);
    case Operation::list_parts: return uploads_.at(request.parameter("uploadId")).list_parts(request);
    case Operation::put_object:
    case Operation::put_part: return put(request, std::move(body));
    case Operation::create_upload: return create_upload(request, std::move(body));
    case Operation::complete_upload: return complete_upload(request, body.bytes);
    case Operation::abort_upload: uploads_.erase(request.parameter("uploadId")); return {.status = 204};
    case Operation::delete_object: objects_.erase(request.key()); return {.status = 204};
    case Operation::delete_objects: return delete_objects(body.bytes);
    case Operation::get_object:
      if (!objects_.contains(request.key())) throw S3Error(404, "NoSuchKey", "The key does not exist.");
      return read_object(objects_.at(request.key()), request);
    default: throw std::logic_error("the operation is not one on a bucket's contents");
  }
}

Response Bucket::put(const Request& request, Part body) {
  const auto stored = [](const Part& part) {
    Response response{.headers = part.checksums};
    response.headers.add("ETag", part.etag());
    return response;
  };
  if (request.query.contains("uploadId"))
    return stored(uploads_.at(request.parameter("uploadId")).add_part(request, std::move(body)));
  const auto part = std::make_shared<const Part>(std::move(body));
  commit(
      request,
      {.parts = {part}, .metadata = metadata_of(request.headers), .checksums = part->checksums, .etag = part->etag()});
  Response response = stored(*part);
  if (!part->checksums.fields.empty()) response.headers.add(checksum_type_header, "FULL_OBJECT");
  return response;
}

Response Bucket::delete_objects(std::string_view list) {
  auto entries = xml_records(list, "/Delete/Object");
  const auto has_key = [](const XmlRecord& entry) { return entry.contains("Key"); };
  if (entries.empty() || entries.size() > 1000 || !std::ranges::all_of(entries, has_key))
    throw S3Error(400, "MalformedXML", "List 1 to 1,000 objects, each with its Key.");
  for (const XmlRecord& entry : entries) {
    for (const auto& [name, value] : entry) {
      if (name != "Key" && !value.empty() && (name != "VersionId" || value != "null"))
        throw S3Error(501, "NotImplemented", "The memory store deletes by key alone, with no version or condition.");
    }
  }
  std::string report;
  for (XmlRecord& entry : entries) {
    objects_.erase(entry["Key"]);
    report += "<Deleted>" + xml_element("Key", entry["Key"]) + "</Deleted>";
  }
  return xml_response(200, "DeleteResult", xml_select(list, "/Delete/Quiet[. = 'true']").empty() ? report : "");
}

Response Bucket::create_upload(const Request& request, Part body) {
  // It starts with the time, so that ids sort as a listing has to.
  const std::string id = fmt::format("{:016x}{}", WallClock::now().time_since_epoch().count(), random_name());
  const MultipartUpload& upload = uploads_.try_emplace(id, request, std::move(body.room)).first->second;
  Response response = xml_response(
      200, "InitiateMultipartUploadResult",
      xml_element("Bucket", request.bucket()) + xml_element("Key", request.key()) + xml_element("UploadId", id));
  for (const auto& [name, value] : upload.checksum_headers().fields) response.headers.add(name, value);
  return response;
}

/// A client that missed the answer asks again. It gets the same answer for as long as the object stays.
Response Bucket::complete_upload(const Request& request, std::string_view list) {
  const auto old = objects_.find(request.key());
  if (old == objects_.end() || old->second->completion != completion_of(request, list)) {
    check_upload(request);
    commit(request, uploads_.at(request.parameter("uploadId")).assemble(request, list));
    uploads_.erase(request.parameter("uploadId"));
  }
  const Object& object = *objects_.at(request.key());
  std::string result =
      xml_element("Location", percent_encode(request.path, true)) + xml_element("Bucket", request.bucket());
  result += xml_element("Key", request.key()) + xml_element("ETag", object.etag);
  if (!object.checksums.fields.empty())
    result += checksum_elements(object.checksums) + xml_element("ChecksumType", object.checksum_type());
  return xml_response(200, "CompleteMultipartUploadResult", result);
}

void Bucket::commit(const Request& request, Object object) {
  const auto old = objects_.find(request.key());
  const auto holds = [&](const std::string& condition) {
    return old != objects_.end() && names_etag(condition, old->second->etag);
  };
  const auto match = request.headers.get("if-match"), none_match = request.headers.get("if-none-match");
  if (match && old == objects_.end()) throw S3Error(404, "NoSuchKey", "The key does not exist.");
  if ((match && !holds(*match)) || (none_match && holds(*none_match))) {
    throw S3Error(412, "PreconditionFailed", "The object does not meet the request's condition.");
  }
  objects_[request.key()] = std::make_shared<const Object>(std::move(object));
}

}  // namespace b
