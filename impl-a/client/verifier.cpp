#include "client/verifier.hpp"

#include "base/text.hpp"
#include "protocol/checksums.hpp"
#include "protocol/names.hpp"

namespace objwire::client {
namespace {

// Nothing if the server does not answer that HEAD for this caller. An object that has gone or changed is an error.
Result<std::optional<Headers>> ask_head(Job& job, const Request& head) {
  Headers headers;
  const auto asked = job.plain(head, [&](Response& response) {
    headers = response.head.headers;
    return Result<void>();
  });
  if (asked) return headers;
  const Error& error = asked.error();
  const bool changed = error.status == 404 || error.status == 412;
  if (error.kind != ErrorKind::s3 || changed || is_passing(error)) return error;
  return std::nullopt;
}

std::optional<Checksum> stored_kind(const Headers& headers) {
  for (Checksum kind : kChecksums) {
    if (kind != Checksum::md5 && find_header(headers, protocol::header_for(kind))) return kind;
  }
  return std::nullopt;
}

}  // namespace

Result<std::optional<Verifier>> Verifier::create(Job& job, const Request& get, const ResponseHead& first, bool whole) {
  Request head = get;
  head.method = "HEAD";
  set_header(head.headers, kChecksumModeHeader, "ENABLED");
  // A checksum that comes with a range may be that of one part.
  std::optional<Headers> headers = first.headers;
  if (!whole || (first.status == 206 && !stored_kind(first.headers))) headers = TRY(ask_head(job, head));
  const auto kind = headers ? stored_kind(*headers) : std::nullopt;
  if (!kind) return std::nullopt;
  const std::string stored = find_header(*headers, protocol::header_for(*kind)).value_or("");
  // Some servers give a checksum of parts with neither its count nor its type. Then only the ETag shows the parts.
  const auto type = find_header(*headers, protocol::kChecksumTypeHeader);
  const bool uploaded_in_parts = find_header(*headers, "etag").value_or("").find('-') != std::string::npos;
  const bool composite = stored.find('-') != stored.npos || (type ? type == "COMPOSITE" : uploaded_in_parts);
  return Verifier(job, std::move(head), *kind, stored, composite);
}

Verifier::Verifier(Job& job, Request head, Checksum kind, std::string stored, bool composite)
    : job_(job), head_(std::move(head)), kind_(kind), stored_(std::move(stored)), composite_(composite) {
  if (stored_.find('-') == stored_.npos) whole_.emplace(kind_);
}

Result<void> Verifier::next_part() {
  if (part_) part_digests_ += part_->finish();
  part_.emplace(kind_);
  set_header(head_.target.query, "partNumber", std::to_string(++parts_));
  const auto headers = parts_ <= protocol::kMaxParts ? TRY(ask_head(job_, head_)) : std::nullopt;
  const auto length = parse_number(find_header(headers.value_or(Headers{}), "content-length").value_or(""));
  parts_unknown_ = !length;
  left_in_part_ = length.value_or(0);
  return {};
}

Result<void> Verifier::update(Bytes bytes) {
  if (whole_) whole_->update(bytes);
  while (composite_ && !parts_unknown_ && !bytes.empty()) {
    if (left_in_part_ == 0) TRY(next_part());
    const std::size_t length = std::min<std::uint64_t>(bytes.size(), left_in_part_);
    part_->update(bytes.first(length));
    bytes = bytes.subspan(length);
    left_in_part_ -= length;
  }
  return job_.deadline.check();
}

Result<bool> Verifier::finish() {
  const auto [expected, suffix] = cut(stored_, '-');
  if (whole_ && to_base64(whole_->finish()) == expected) return true;
  if (composite_) {
    const std::string etag_count(cut(job_.report.etag, '-').second);
    const auto count = parse_number(suffix.empty() ? cut(etag_count, '"').first : suffix).value_or(parts_);
    if (parts_unknown_ || left_in_part_ != 0 || count > protocol::kMaxParts) return false;
    if (part_) part_digests_ += part_->finish();
    for (std::uint64_t empty = parts_; empty < count; ++empty) part_digests_ += digest_of(kind_, "");
    if (to_base64(digest_of(kind_, part_digests_)) == expected) return true;
    // The parts that the bytes did not reach have to be empty, or else the server ignores partNumber.
    if (parts_ < count) {
      TRY(next_part());
      if (parts_unknown_ || left_in_part_ != 0) return false;
    }
  }
  return Error{ErrorKind::protocol,
               fmt::format("the object is damaged: its bytes do not match the stored {} checksum {}", name_of(kind_),
                           printable(stored_)),
               0, kChecksumMismatch};
}

}  // namespace objwire::client
