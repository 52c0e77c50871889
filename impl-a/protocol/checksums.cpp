#include "protocol/checksums.hpp"

#include "base/crc.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace objwire::protocol {

std::string header_for(Checksum kind) {
  return kind == Checksum::md5 ? "content-md5" : kChecksumPrefix + std::string(name_of(kind));
}

std::string element_for(Checksum kind) { return "Checksum" + to_upper(name_of(kind)); }

void PayloadCheck::compute(Checksum kind) { digests_.try_emplace(kind, kind); }

Result<void> PayloadCheck::claim(Checksum kind, std::string raw, const char* code) {
  if (raw.size() != digest_size(kind)) {
    return s3_error(400, "InvalidDigest", "Expected a {} checksum of {} bytes.", name_of(kind), digest_size(kind));
  }
  if (started_ && !digests_.contains(kind)) {
    return s3_error(400, "InvalidRequest", "The {} trailer was not announced in x-amz-trailer.", name_of(kind));
  }
  compute(kind);
  claims_.push_back({kind, std::move(raw), code});
  return {};
}

Result<void> PayloadCheck::claim_all(const Headers& headers) {
  for (Checksum kind : kChecksums) {
    if (const auto value = find_header(headers, header_for(kind))) TRY(claim(kind, from_base64(*value).value_or("")));
  }
  return {};
}

void PayloadCheck::update(Bytes bytes) {
  started_ = true;
  for (auto& [kind, digest] : digests_) digest.update(bytes);
}

Result<std::map<Checksum, std::string>> PayloadCheck::finish() {
  std::map<Checksum, std::string> actual;
  for (auto& [kind, digest] : digests_) actual[kind] = digest.finish();
  for (const Claimed& claimed : claims_) {
    if (actual[claimed.kind] != claimed.raw) {
      return s3_error(400, claimed.code, "The payload's {} is not the one in the request.", name_of(claimed.kind));
    }
  }
  return actual;
}

std::optional<std::string> checksum_type_in(const Headers& stored) {
  if (auto type = find_header(stored, kChecksumTypeHeader)) return type;
  for (Checksum kind : kChecksums) {
    const auto value = find_header(stored, header_for(kind));
    if (value) return value->find('-') == value->npos ? "FULL_OBJECT" : "COMPOSITE";
  }
  return std::nullopt;
}

std::optional<std::string> join_checksums(Checksum kind, bool full_object, const std::vector<PartInfo>& parts) {
  std::string joined;
  std::uint64_t crc = 0;
  for (const PartInfo& part : parts) {
    const auto raw = from_base64(find_header(part.info.headers, header_for(kind)).value_or(""));
    if (!raw || raw->size() != digest_size(kind)) return std::nullopt;
    if (full_object) crc = join_crcs(kind, crc, from_big_endian(*raw), part.info.size);
    joined += *raw;
  }
  if (full_object) return to_base64(to_big_endian(crc, digest_size(kind)));
  return fmt::format("{}-{}", to_base64(digest_of(kind, joined)), parts.size());
}

}  // namespace objwire::protocol
