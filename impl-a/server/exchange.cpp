#include "server/exchange.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "protocol/token.hpp"

namespace objwire::server {
namespace {

// A client has to move this much within each time-out.
constexpr std::uint64_t kPiece = 256 * kKiB;

Error too_large(std::uint64_t limit) { return s3_error(400, "EntityTooLarge", "The limit is {} bytes.", limit); }

std::string new_request_id() {
  static std::atomic<std::uint64_t> next = random_number();
  return fmt::format("{:016X}", next++);
}

}  // namespace

Error visible_error(const Error& error) {
  // A storage's error with any other status would pass for a success, or would not be HTTP.
  const bool is_failure = error.status >= 300 && error.status < 600;
  if (error.kind == ErrorKind::s3 && is_failure) return error;
  if (error.cause() == ErrorCause::disk_full)
    return s3_error(507, kDiskFull, "The server's disk is full. Nothing was changed.");
  if (error.kind == ErrorKind::cancelled) return s3_error(503, "ServiceUnavailable", "The server is stopping.");
  return s3_error(500, "InternalError", "The server failed. Its log has the reason.");
}

Exchange::Exchange(Service& shared, http::Connection& connection, RequestHead head, std::string peer)
    : service(shared),
      request(std::move(head)),
      record{.peer = std::move(peer), .operation = "Unknown", .request_id = new_request_id()},
      connection_(connection) {}

Result<void> Exchange::expect_framed_body() {
  if (connection_.body_is_framed()) return {};
  // What follows the head may be that body, and is no request.
  connection_.abandon();
  return s3_error(411, "MissingContentLength", "Expected Content-Length, or the chunked transfer coding.");
}

Result<std::uint64_t> Exchange::number(const char* parameter, std::uint64_t absent, std::uint64_t limit) const {
  const auto text = target.parameter(parameter);
  if (!text) return absent;
  if (const auto value = parse_number(*text)) return std::min(*value, limit);
  return s3_error(400, "InvalidArgument", "Expected a number in {}, but got '{}'.", parameter, printable(*text));
}

Result<void> Exchange::authorize(const std::string& operation, const ObjectName& object) const {
  const auto& allows = service.config.authorize;
  if (!allows || allows(claim.access_key, operation, object)) return {};
  return s3_error(403, "AccessDenied", "This account may not do {} there.", operation);
}

Result<std::shared_ptr<Storage>> Exchange::storage_for(const std::string& operation,
                                                       const std::string& version_id) const {
  const RequestContext context{claim.access_key,
                               operation,
                               record.request_id,
                               version_id,
                               request.headers,
                               service.config.timeout,
                               [aborting = &service.aborting] { return aborting->raised(); }};
  const auto own = TRY(service.config.storage->for_request(context));
  return own ? own : service.config.storage;
}

Result<void> Exchange::check_version(const std::optional<std::string>& version) const {
  if (version.value_or("null") == "null" || service.config.storage->features().versions) return {};
  return s3_error(404, "NoSuchVersion", "This server keeps only the current version.");
}

Result<void> Exchange::read_raw_body(const protocol::ByteSink& sink) {
  if (to_lower(header("expect").value_or("")) == "100-continue") {
    TRY(connection_.send(ResponseHead{100}, "", service.deadline()));
  }
  if (!has_body()) return {};
  const std::size_t size = std::min(kPiece, connection_.body_length().value_or(kPiece));
  const auto piece = std::make_unique_for_overwrite<std::byte[]>(size);
  Deadline deadline = service.deadline();
  for (std::uint64_t since = 0;;) {
    const auto count = connection_.read_body({piece.get(), size}, deadline);
    if (!count) {
      if (count.error().kind == ErrorKind::cancelled) return count.error();
      const char* code = count.error().kind == ErrorKind::timed_out ? "RequestTimeout" : "IncompleteBody";
      return s3_error(400, code, "The body did not arrive: {}.", count.error().message);
    }
    if (*count == 0) return {};
    TRY(sink({piece.get(), *count}));
    if ((since += *count) >= kPiece) std::tie(since, deadline) = std::pair(0, service.deadline());
  }
}

Result<void> Exchange::read_body(std::uint64_t limit, protocol::PayloadCheck& check, const protocol::ByteSink& sink) {
  std::uint64_t size = 0;
  const protocol::ByteSink take = [&](Bytes bytes) -> Result<void> {
    if ((size += bytes.size()) > limit) return too_large(limit);
    check.update(bytes);
    return sink(bytes);
  };
  const std::string& hash = claim.payload_hash;
  const bool signed_chunks = hash.starts_with("STREAMING-AWS4-HMAC-SHA256-PAYLOAD");
  if (!signed_chunks && hash != "STREAMING-UNSIGNED-PAYLOAD-TRAILER") {
    if (connection_.body_length() > limit) return too_large(limit);
    if (hash != protocol::kUnsignedPayload) {
      TRY(check.claim(Checksum::sha256, from_hex(hash).value_or(""), "XAmzContentSHA256Mismatch"));
    }
    return read_raw_body(take);
  }

  const auto declared = parse_number(header("x-amz-decoded-content-length").value_or(""));
  if (!declared) return s3_error(411, "MissingContentLength", "Expected x-amz-decoded-content-length.");
  if (*declared > limit) return too_large(limit);
  const std::string trailer = to_lower(header("x-amz-trailer").value_or(""));
  for (Checksum kind : kChecksums) {
    if (trailer == protocol::header_for(kind)) check.compute(kind);
  }
  std::optional<protocol::ChunkSigner> signer;
  if (signed_chunks) signer.emplace(claim, account.credentials.secret_key);
  protocol::AwsChunkedDecoder decoder(std::move(signer));
  TRY(read_raw_body([&](Bytes bytes) { return decoder.feed(bytes, take); }));
  const Headers trailers = TRY(decoder.finish());
  const auto value = find_header(trailers, trailer);
  if (size != *declared || (!trailer.empty() && !value)) {
    return s3_error(400, "IncompleteBody", "The body's length or trailer is not what the headers announced.");
  }
  if (value && trailer.starts_with(protocol::kChecksumPrefix)) set_header(request.headers, trailer, *value);
  return check.claim_all(trailers);
}

Result<void> Exchange::send_head(int status, std::uint64_t length, std::string_view content) {
  record.status = status;
  const bool keep = connection_.reusable() && !service.draining.raised();
  ResponseHead head{status, reply};
  head.headers.emplace_back("date", format_time(wall_time(), TimeFormat::http));
  head.headers.emplace_back("server", protocol::kAgent);
  head.headers.emplace_back("x-amz-request-id", record.request_id);
  if (status != 204 && status != 304) head.headers.emplace_back("content-length", std::to_string(length));
  if (!keep) head.headers.emplace_back("connection", "close");
  const bool bodiless = request.method == "HEAD" || status == 304;
  TRY(connection_.send(head, bodiless ? "" : content, Deadline::after(service.config.timeout)));
  keep_ = keep;
  return {};
}

Result<void> Exchange::respond(int status, std::string_view content, const char* type) {
  if (type) set_header(reply, "content-type", type);
  return send_head(status, content.size(), content);
}

Result<void> Exchange::respond(int status, ObjectReader& reader, Range range) {
  if (request.method == "HEAD") return send_head(status, range.length, "");
  std::string piece(std::min(kPiece, range.length), '\0');
  TRY(reader.read(range.offset, mutable_bytes_of(piece)));
  TRY(send_head(status, range.length, piece));
  const bool keep = std::exchange(keep_, false);
  for (record.http_bytes = piece.size(); record.http_bytes < range.length; record.http_bytes += piece.size()) {
    piece.resize(std::min(kPiece, range.length - record.http_bytes));
    TRY(reader.read(range.offset + record.http_bytes, mutable_bytes_of(piece)));
    TRY(connection_.send_body(bytes_of(piece), service.deadline()));
  }
  keep_ = keep;
  return {};
}

void Exchange::respond(const Error& error) {
  const Error visible = visible_error(error);
  record.error = (record.status == 0 ? visible.code : "IncompleteResponse") + ": " + error.message;
  if (record.status != 0) return;
  if (visible.status != 304) {
    std::erase_if(reply, [](const auto& one) { return one.first != protocol::kInstanceHeader; });
  }
  add_error_headers(visible, request.headers, reply);
  if (protocol::is_decline(visible)) record.decline = visible.code;
  const std::string document = protocol::error_document(visible, record.request_id);
  std::ignore = respond(visible.status, document, visible.status == 304 ? nullptr : "application/xml");
}

}  // namespace objwire::server
