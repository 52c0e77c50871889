// PutObject and UploadPart.
#include <algorithm>

#include "base/text.hpp"
#include "protocol/conditions.hpp"
#include "server/operations.hpp"
#include "transfer/server/transfer.hpp"

namespace objwire::server {
namespace {

constexpr std::size_t kMaxMetadata = 8 * kKiB;

bool has_checksum(const Exchange& exchange) {
  return std::ranges::any_of(kChecksums, [&](Checksum kind) {
    const std::string header = protocol::header_for(kind);
    return kind != Checksum::md5 &&
           (exchange.header(header) || to_lower(exchange.header("x-amz-trailer").value_or("")) == header);
  });
}

// Stock clients compare an ETag with their own MD5, unless it has a hyphen.
std::string etag_for(const std::map<Checksum, std::string>& digests) {
  const auto md5 = digests.find(Checksum::md5);
  return '"' + (md5 != digests.end() ? to_hex(md5->second) : to_hex(random_bytes(16)) + "-1") + '"';
}

// Moves the payload into the writer by either path, verifies it, and commits. `also` is a checksum to store anyway.
Result<void> store(Exchange& exchange, Transfer* transfer, ObjectWriter& writer, ObjectInfo info,
                   std::optional<Checksum> also, const Precondition& precondition) {
  protocol::PayloadCheck check;
  if (also) check.compute(*also);
  const auto append = [&](Bytes bytes) {
    info.size += bytes.size();
    return writer.append(bytes);
  };
  if (transfer) {
    TRY(transfer->receive(exchange.request.headers, exchange.has_body(), check, append));
    exchange.record.rdma_bytes = info.size;
  } else {
    TRY(check.claim_all(exchange.request.headers));
    TRY(exchange.expect_framed_body());
    // Stock clients compare the ETag with their MD5. RDMA clients do not, and MD5 would cap their speed.
    check.compute(Checksum::md5);
    TRY(exchange.read_body(protocol::kMaxPutSize, check, append));
    exchange.record.http_bytes = info.size;
  }
  const auto digests = TRY(check.finish());
  Headers checksums;
  for (const auto& [kind, raw] : digests) {
    const std::string header = protocol::header_for(kind);
    if (kind != Checksum::md5 && (kind == also || exchange.header(header)))
      checksums.emplace_back(header, to_base64(raw));
  }
  info.etag = etag_for(digests);
  info.key = exchange.name.key;
  info.modified = wall_time();
  append_headers(info.headers, checksums);
  if (const auto committed = writer.commit(info, precondition); !committed) {
    return transfer ? transfer->storage_error(committed.error()) : committed.error();
  }
  append_headers(exchange.reply, checksums);
  set_header(exchange.reply, "etag", info.etag);
  return exchange.respond(200);
}

std::string without_aws_chunked(std::string_view codings) {
  std::string kept;
  for (std::string_view coding : split(codings, ',')) {
    if (trim(coding) != "aws-chunked") kept.append(kept.empty() ? "" : ",").append(coding);
  }
  return std::string(trim(kept));
}

}  // namespace

Result<Headers> metadata_in(const Exchange& exchange) {
  constexpr std::string_view kStandard[] = {"cache-control",    "content-disposition", "content-encoding",
                                            "content-language", "content-type",        "expires"};
  Headers metadata;
  std::size_t size = 0;
  for (auto [name, value] : exchange.request.headers) {
    if (!name.starts_with("x-amz-meta-") && std::ranges::count(kStandard, name) == 0) continue;
    if (name == "content-encoding" && (value = without_aws_chunked(value)).empty()) continue;
    size += name.size() + value.size();
    metadata.emplace_back(name, value);
  }
  if (size > kMaxMetadata) return s3_error(400, "MetadataTooLarge", "Metadata has at most {} bytes.", kMaxMetadata);
  return metadata;
}

Result<std::uint32_t> part_number_in(const Exchange& exchange) {
  const std::uint64_t number = TRY(exchange.number("partNumber", 0, UINT32_MAX));
  if (number >= 1 && number <= protocol::kMaxParts) return static_cast<std::uint32_t>(number);
  return s3_error(400, "InvalidArgument", "A part number is from 1 to {}.", protocol::kMaxParts);
}

Result<void> put_object(Exchange& exchange) {
  const auto transfer = TRY(exchange.admit(Direction::put));
  if (exchange.target.parameter("partNumber")) return s3_error(400, "InvalidArgument", "A part needs an uploadId.");
  const Headers metadata = TRY(metadata_in(exchange));
  const auto writer = TRY(exchange.storage().create(exchange.name));
  // A missing object gets its 404 before the window is read.
  if (exchange.header("if-match")) TRY(exchange.storage().open(exchange.name));
  const auto also = has_checksum(exchange) ? std::nullopt : std::optional(protocol::kDefaultChecksum);
  return store(exchange, transfer.get(), *writer, {.headers = metadata}, also,
               protocol::write_conditions(exchange.request.headers));
}

Result<void> upload_part(Exchange& exchange) {
  const auto transfer = TRY(exchange.admit(Direction::put));
  const std::uint32_t number = TRY(part_number_in(exchange));
  const UploadInfo upload = TRY(exchange.storage().find_upload(exchange.name, *exchange.target.parameter("uploadId")));
  const auto writer = TRY(exchange.storage().create_part(exchange.name, upload.id, number));
  const auto algorithm = checksum_named(find_header(upload.headers, protocol::kAlgorithmHeader).value_or(""));
  return store(exchange, transfer.get(), *writer, {}, algorithm.value_or(protocol::kDefaultChecksum), nullptr);
}

}  // namespace objwire::server
