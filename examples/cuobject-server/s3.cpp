#include "s3.hpp"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "digest.hpp"

namespace {

constexpr const char* token_header = "x-amz-rdma-token";
constexpr const char* reply_header = "x-amz-rdma-reply";
constexpr const char* count_header = "x-amz-rdma-bytes-transferred";

struct Range {
  std::uint64_t first;
  std::uint64_t size;
};

/// The bytes that a Range header selects. Null means the whole object, as for any form but a single range.
std::optional<Range> select_range(std::string_view header, std::uint64_t object_size) {
  const std::size_t dash = header.find('-');
  if (!header.starts_with("bytes=") || dash == std::string_view::npos) return std::nullopt;
  const std::string_view before = header.substr(6, dash - 6);
  const std::string_view after = header.substr(dash + 1);
  auto first = parse_number(before);
  auto last = after.empty() ? UINT64_MAX : parse_number(after);
  if (before.empty() && !after.empty() && last) {  // The last so many bytes.
    first = object_size - std::min(*last, object_size);
    last = UINT64_MAX;
  }
  if (!first || !last || *last < *first) return std::nullopt;
  if (*first >= object_size) throw S3Error{416, "InvalidRange"};
  return Range{*first, std::min(*last, object_size - 1) - *first + 1};
}

Fields metadata_of(const Request& request) {
  Fields metadata;
  for (const auto& [name, value] : request.headers) {
    if (name == "content-type" || name == "cache-control" || name.starts_with("x-amz-meta-")) metadata[name] = value;
  }
  return metadata;
}

/// The names of the query's parameters, in order and joined by "&". They tell the operations apart.
std::string query_names(const Request& request) {
  std::string names;
  for (const auto& [name, value] : request.query) {
    if (name != "x-id") names += (names.empty() ? "" : "&") + name;
  }
  return names;
}

Response xml_response(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return {200, {{"Content-Type", "application/xml"}}, text.str()};
}

Response xml_response(const char* root, const char* field, const std::string& value) {
  pugi::xml_document document;
  document.append_child(root).append_child(field).text() = value.c_str();
  return xml_response(document);
}

Response listing(const Store::Bucket& bucket, const std::string& prefix) {
  pugi::xml_document document;
  pugi::xml_node result = document.append_child("ListBucketResult");
  result.append_child("IsTruncated").text() = false;
  for (const auto& [key, object] : bucket) {
    if (!key.starts_with(prefix)) continue;
    pugi::xml_node entry = result.append_child("Contents");
    entry.append_child("Key").text() = key.c_str();
    entry.append_child("Size").text() = object->bytes.size();
  }
  return xml_response(document);
}

}  // namespace

Response S3::handle(const Request& request) {
  const std::size_t slash = std::min(request.path.find('/', 1), request.path.size());
  if (slash <= 1 || request.headers.contains("x-amz-copy-source")) throw S3Error{501, "NotImplemented"};
  const std::string bucket = request.path.substr(1, slash - 1);
  if (slash + 1 >= request.path.size()) return handle_bucket(request, bucket);

  const ObjectName name{bucket, request.path.substr(slash + 1)};
  const std::string operation = request.method + "?" + query_names(request);
  if (operation == "GET?" || operation == "HEAD?") return get(request, name);
  if (operation == "PUT?" || operation == "PUT?partNumber&uploadId") return put(request, name);
  if (operation == "POST?uploadId") return complete_upload(request, name);
  if (operation == "POST?uploads") {
    return xml_response("InitiateMultipartUploadResult", "UploadId", store_.create_upload(name, metadata_of(request)));
  }
  if (operation == "DELETE?") {
    store_.remove(name);
  } else if (operation == "DELETE?uploadId") {
    store_.end_upload(name, request.query.at("uploadId"));
  } else {
    throw S3Error{501, "NotImplemented"};
  }
  return {204, {}, {}};
}

Response S3::handle_bucket(const Request& request, const std::string& bucket) {
  const std::string operation = request.method + "?" + query_names(request);
  if (operation == "GET?list-type") return listing(store_.list(bucket), "");
  if (operation == "GET?list-type&prefix") return listing(store_.list(bucket), request.query.at("prefix"));
  if (operation == "PUT?") {
    store_.create_bucket(bucket);
  } else if (operation == "HEAD?") {
    store_.require_bucket(bucket);
  } else if (operation == "DELETE?") {
    store_.delete_bucket(bucket);
    return {204, {}, {}};
  } else {
    throw S3Error{501, "NotImplemented"};
  }
  return {};
}

Response S3::get(const Request& request, const ObjectName& name) {
  // Whatever can refuse the request comes before the transfer (ORD-3).
  const ObjectPointer object = store_.get(name);
  const auto matches = [&](const char* header) {
    return request.header(header) == "*" || request.header(header).find(object->etag) != std::string::npos;
  };
  if (request.headers.contains("if-match") && !matches("if-match")) throw S3Error{412, "PreconditionFailed"};
  if (matches("if-none-match")) return {304, {{"ETag", object->etag}}, {}};

  Response response{200, object->metadata, {}};
  response.headers["ETag"] = object->etag;
  std::string_view payload = object->bytes;
  if (const auto range = select_range(request.header("range"), payload.size())) {
    const std::string bytes = std::to_string(range->first) + "-" + std::to_string(range->first + range->size - 1);
    response.status = 206;
    response.headers["Content-Range"] = "bytes " + bytes + "/" + std::to_string(payload.size());
    payload = payload.substr(range->first, range->size);
  }

  if (request.method == "GET" && request.headers.contains(token_header)) {
    if (rdma_.write(name.key, request.header(token_header), payload)) {
      response.headers[reply_header] = std::to_string(response.status);
      response.headers[count_header] = std::to_string(payload.size());
      return response;
    }
    response.headers[reply_header] = "501";  // A decline, with the payload in the body (DEC-1).
  }
  response.body = payload;  // libmicrohttpd leaves it out of the answer to a HEAD.
  return response;
}

Response S3::put(const Request& request, const ObjectName& name) {
  // Whatever can refuse the request comes before the transfer (ORD-3).
  store_.require_bucket(name.bucket);
  std::optional<std::uint64_t> part_number;
  if (request.query.contains("uploadId")) {
    part_number = parse_number(request.query.at("partNumber"));
    if (!part_number || *part_number < 1 || *part_number > 10000) throw S3Error{400, "InvalidArgument"};
    store_.upload(name, request.query.at("uploadId"));
  }

  Response response;
  Object object{request.body, {}, metadata_of(request)};
  const bool has_token = request.headers.contains(token_header);
  if (has_token) {
    auto payload = request.body.empty() ? rdma_.read(name.key, request.header(token_header)) : std::nullopt;
    if (!payload) throw S3Error{501, "RDMANotSupported", {{reply_header, "501"}}};  // Nothing is stored (DEC-2).
    object.bytes = std::move(*payload);
    response.headers = {{reply_header, "200"}, {count_header, std::to_string(object.bytes.size())}};
  }

  const std::string checksum = md5(object.bytes);  // It covers the payload, and not the empty body (SUM-2).
  if (request.headers.contains("content-md5") && request.header("content-md5") != to_base64(checksum)) {
    throw S3Error{400, "BadDigest"};
  }
  object.etag = '"' + to_hex(checksum) + '"';
  response.headers["ETag"] = object.etag;
  try {
    if (part_number) {
      store_.put_part(name, request.query.at("uploadId"), *part_number, std::move(object));
    } else {
      store_.put(name, std::move(object));
    }
  } catch (const S3Error&) {
    // The bucket or the upload has gone during the read. A 404 would say that the window was not touched (ORD-3).
    if (has_token) throw S3Error{409, "OperationAborted"};
    throw;
  }
  return response;
}

Response S3::complete_upload(const Request& request, const ObjectName& name) {
  const std::string& id = request.query.at("uploadId");
  const Upload upload = store_.upload(name, id);
  pugi::xml_document document;
  const bool is_xml = document.load_buffer(request.body.data(), request.body.size());
  const pugi::xml_node list = document.child("CompleteMultipartUpload");
  if (!is_xml || !list.child("Part")) throw S3Error{400, "MalformedXML"};

  Object object{{}, {}, upload.metadata};
  std::uint64_t previous = 0;
  for (const pugi::xml_node entry : list.children("Part")) {
    const std::uint64_t number = parse_number(entry.child_value("PartNumber")).value_or(0);
    if (number <= previous) throw S3Error{400, "InvalidPartOrder"};
    previous = number;
    if (!upload.parts.contains(number)) throw S3Error{400, "InvalidPart"};
    const Object& part = *upload.parts.at(number);
    const std::string given_etag = entry.child_value("ETag");
    if (given_etag != part.etag && '"' + given_etag + '"' != part.etag) throw S3Error{400, "InvalidPart"};
    if (part.bytes.size() > largest_payload - object.bytes.size()) throw S3Error{400, "EntityTooLarge"};
    object.bytes += part.bytes;
  }
  object.etag = '"' + to_hex(md5(object.bytes)) + '"';
  Response response = xml_response("CompleteMultipartUploadResult", "ETag", object.etag);
  store_.end_upload(name, id);
  store_.put(name, std::move(object));
  return response;
}
