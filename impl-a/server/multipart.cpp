// The start and the end of a multipart upload.
#include <algorithm>

#include "base/crc.hpp"
#include "base/text.hpp"
#include "protocol/conditions.hpp"
#include "server/operations.hpp"

namespace objwire::server {
namespace {

using protocol::Xml;

// The checksum that an upload asks for, as the two headers that say so.
Result<Headers> checksum_plan(const Exchange& exchange) {
  const auto name = exchange.header(protocol::kAlgorithmHeader);
  if (!name) return Headers{};
  const auto kind = checksum_named(*name);
  if (!kind || kind == Checksum::md5) return s3_error(400, "InvalidRequest", "That checksum algorithm is not known.");
  const bool nvme = kind == Checksum::crc64nvme;
  const std::string type = exchange.header(protocol::kChecksumTypeHeader).value_or(nvme ? "FULL_OBJECT" : "COMPOSITE");
  if (type == "FULL_OBJECT" ? !is_crc(*kind) : type != "COMPOSITE" || nvme) {
    return s3_error(400, "InvalidRequest", "That checksum type does not go with that algorithm.");
  }
  return Headers{{protocol::kAlgorithmHeader, to_upper(*name)}, {protocol::kChecksumTypeHeader, type}};
}

bool describes(const Xml& entry, const ObjectInfo& part) {
  const std::string etag = entry.field("ETag");
  return etag != "*" && protocol::etag_matches(etag, part.etag) && std::ranges::all_of(kChecksums, [&](Checksum kind) {
           const std::string value = entry.field(protocol::element_for(kind));
           return value.empty() || value == find_header(part.headers, protocol::header_for(kind));
         });
}

Result<std::vector<PartInfo>> chosen_parts(const Xml& request, const std::vector<PartInfo>& stored) {
  std::vector<PartInfo> parts;
  for (const Xml& entry : request.children) {
    if (entry.name != "Part") continue;
    const std::uint64_t number = parse_number(trim(entry.field("PartNumber"))).value_or(0);
    if (!parts.empty() && number <= parts.back().number) {
      return s3_error(400, "InvalidPartOrder", "The parts are not in ascending order.");
    }
    const auto part = std::ranges::lower_bound(stored, number, {}, &PartInfo::number);
    if (part == stored.end() || part->number != number || !describes(entry, part->info)) {
      return s3_error(400, "InvalidPart", "Part {} is missing, or has another ETag or checksum.", number);
    }
    parts.push_back(*part);
  }
  if (request.name != "CompleteMultipartUpload" || parts.empty()) {
    return s3_error(400, "MalformedXML", "Expected CompleteMultipartUpload, with at least one part.");
  }
  for (const PartInfo& part : std::span(parts).first(parts.size() - 1)) {
    if (part.info.size < protocol::kMinPartSize) {
      return s3_error(400, "EntityTooSmall", "Part {} is under 5 MiB, and is not the last.", part.number);
    }
  }
  return parts;
}

std::string joined_etag(const std::vector<std::string>& part_etags) {
  std::string digests;
  for (const std::string& quoted : part_etags) {
    std::string etag(trim(quoted));
    std::erase(etag, '"');
    digests += from_hex(etag).value_or(etag);
  }
  return fmt::format("\"{}-{}\"", to_hex(digest_of(Checksum::md5, digests)), part_etags.size());
}

ObjectInfo joined(const UploadInfo& upload, const std::vector<PartInfo>& parts) {
  ObjectInfo info{.key = upload.key, .modified = wall_time(), .headers = upload.headers};
  std::erase_if(info.headers, [](const auto& header) { return header.first == protocol::kAlgorithmHeader; });
  info.headers.emplace_back(kUploadIdHeader, upload.id);
  std::vector<std::string> etags;
  for (const PartInfo& part : parts) {
    info.size += part.info.size;
    info.part_sizes.push_back(part.info.size);
    etags.push_back(part.info.etag);
  }
  info.etag = joined_etag(etags);
  return info;
}

// Computes the object's checksum, and checks any that the request claims for it.
Result<void> add_checksum(const Exchange& exchange, const UploadInfo& upload, const std::vector<PartInfo>& parts,
                          ObjectInfo& info) {
  const auto planned = checksum_named(find_header(upload.headers, protocol::kAlgorithmHeader).value_or(""));
  const bool full_object = find_header(upload.headers, protocol::kChecksumTypeHeader) != "COMPOSITE";
  if (!full_object && parts.back().number != parts.size()) {
    return s3_error(400, "InvalidPartOrder", "With a composite checksum, the parts are numbered from 1 with no gap.");
  }
  const auto type = exchange.header(protocol::kChecksumTypeHeader);
  if (planned && type && type != find_header(upload.headers, protocol::kChecksumTypeHeader)) {
    return s3_error(400, "BadDigest", "The upload was created with another checksum type.");
  }
  for (Checksum kind : kChecksums) {
    const auto claimed = exchange.header(protocol::header_for(kind));
    if (kind == Checksum::md5 || (kind != planned && !claimed)) continue;
    const auto value = protocol::join_checksums(kind, full_object && is_crc(kind), parts);
    if (!value) return s3_error(400, "InvalidRequest", "A part has no {} checksum.", name_of(kind));
    if (claimed && claimed != value && claimed != cut(*value, '-').first) {
      return s3_error(400, "BadDigest", "The object's {} is not the one in the request.", name_of(kind));
    }
    info.headers.emplace_back(protocol::header_for(kind), *value);
  }
  if (protocol::checksum_type_in(info.headers)) return {};
  if (const auto value = protocol::join_checksums(protocol::kDefaultChecksum, true, parts)) {
    info.headers.emplace_back(protocol::header_for(protocol::kDefaultChecksum), *value);
  }
  return {};
}

Xml result_for(const char* element, const ObjectName& name) {
  return {element, "", {{"Bucket", name.bucket}, {"Key", name.key}}};
}

Result<ObjectInfo> complete(Exchange& exchange, const std::string& id) {
  Storage& storage = exchange.storage();
  const UploadInfo upload = TRY(storage.find_upload(exchange.name, id));
  const Xml request = TRY(Xml::parse(exchange.body));
  const auto stored = TRY(storage.list_parts(exchange.name, upload.id));
  const auto parts = TRY(chosen_parts(request, stored));
  ObjectInfo info = joined(upload, parts);
  if (const auto size = exchange.header("x-amz-mp-object-size"); size && parse_number(*size) != info.size) {
    return s3_error(400, "InvalidRequest", "The parts hold {} bytes, which is not x-amz-mp-object-size.", info.size);
  }
  TRY(add_checksum(exchange, upload, parts, info));
  TRY(storage.complete_upload(exchange.name, upload.id, parts, info,
                              protocol::write_conditions(exchange.request.headers)));
  return info;
}

// The key's object, if an earlier request made it from this same upload and list of parts.
std::optional<ObjectInfo> completed_before(Exchange& exchange, const std::string& id) {
  const auto reader = exchange.storage().open(exchange.name);
  if (!reader || find_header((*reader)->info().headers, kUploadIdHeader) != id) return std::nullopt;
  const auto request = Xml::parse(exchange.body);
  if (!request) return std::nullopt;
  std::vector<std::string> etags;
  for (const Xml& entry : request->children) {
    if (entry.name == "Part") etags.push_back(entry.field("ETag"));
  }
  if (joined_etag(etags) != (*reader)->info().etag) return std::nullopt;
  return (*reader)->info();
}

}  // namespace

Result<void> create_upload(Exchange& exchange) {
  Headers headers = TRY(metadata_in(exchange));
  const Headers plan = TRY(checksum_plan(exchange));
  append_headers(headers, plan);
  const std::string id = TRY(exchange.storage().create_upload(exchange.name, headers));
  append_headers(exchange.reply, plan);
  Xml result = result_for("InitiateMultipartUploadResult", exchange.name);
  result.add("UploadId", id);
  return exchange.respond(result);
}

Result<void> complete_upload(Exchange& exchange) {
  const std::string id = *exchange.target.parameter("uploadId");
  auto info = complete(exchange, id);
  // A client that lost the first answer asks again. By then the upload has gone, or a crash has left some of it.
  if (!info &&
      (info.error().status == 404 || info.error().status == 412 || info.error().cause() == ErrorCause::invalid_part)) {
    if (auto earlier = completed_before(exchange, id)) {
      info = std::move(*earlier);
      std::ignore = exchange.storage().abort_upload(exchange.name, id);
    }
  }
  if (!info) return info.error();
  Xml result = result_for("CompleteMultipartUploadResult", exchange.name);
  const char* scheme = exchange.service.config.tls_key_file.empty() ? "http://" : "https://";
  result.add("Location", scheme + exchange.header("host").value_or("") + exchange.target.encoded_path());
  result.add("ETag", info->etag);
  for (Checksum kind : kChecksums) {
    const auto value = find_header(info->headers, protocol::header_for(kind));
    if (value) result.add(protocol::element_for(kind), *value);
  }
  if (const auto type = protocol::checksum_type_in(info->headers)) result.add("ChecksumType", *type);
  return exchange.respond(result);
}

Result<void> abort_upload(Exchange& exchange) {
  TRY(exchange.storage().abort_upload(exchange.name, *exchange.target.parameter("uploadId")));
  return exchange.respond(204);
}

}  // namespace objwire::server
