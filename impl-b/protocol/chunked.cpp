#include "protocol/chunked.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace b {
namespace {

constexpr std::string_view unsigned_chunks = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";
constexpr std::string_view decoded_length_header = "x-amz-decoded-content-length";
constexpr size_t max_framing_bytes = 1024;
constexpr uint64_t sent_chunk_bytes = 64 << 10;

S3Error malformed(const std::string& what) { return {400, "IncompleteBody", "The aws-chunked body " + what + "."}; }

std::string size_line(uint64_t size) { return fmt::format("{:x}\r\n", size); }

uint64_t coded_size(uint64_t chunk) { return chunk == 0 ? 0 : size_line(chunk).size() + chunk + 2; }

}  // namespace

void remove_aws_chunked(Headers& headers) {
  const std::string codings = headers.get("content-encoding").value_or("");
  std::string others;
  for (const auto coding : split(codings, ',')) {
    if (lower(trim(coding)) != "aws-chunked") others += (others.empty() ? "" : ",") + std::string(coding);
  }
  headers.remove("content-encoding");
  if (!others.empty()) headers.add("Content-Encoding", trim(others));
}

bool is_aws_chunked(const Request& request) {
  return request.headers.get(payload_hash_header).value_or("").starts_with("STREAMING-");
}

ChunkDecoder::ChunkDecoder(Request& request, Authenticated proof) : proof_(std::move(proof)) {
  const std::string kind = request.headers.get(payload_hash_header).value_or("");
  signed_ = kind == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" || kind == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER";
  if (!signed_ && kind != unsigned_chunks)
    throw S3Error(501, "NotImplemented", "This server lacks that kind of aws-chunked body.");
  if (const auto name = request.headers.get(trailer_header)) trailer_name_ = lower(*name);

  request.length = parse_number(request.headers.get(decoded_length_header).value_or(""));
  if (!request.length) throw S3Error(411, "MissingContentLength", "Send x-amz-decoded-content-length.");
  payload_left_ = *request.length;
  request.headers.remove(decoded_length_header);
  request.headers.set(payload_hash_header, unsigned_payload);
  remove_aws_chunked(request.headers);
}

std::string_view ChunkDecoder::take(std::string_view& bytes) {
  if (place_ == Place::data) {
    const auto payload = bytes.substr(0, chunk_left_);
    bytes.remove_prefix(payload.size());
    if (signed_) chunk_hash_.update(payload);
    if ((chunk_left_ -= payload.size()) == 0) place_ = Place::end_of_data;
    framing_bytes_ = 0;
    return payload;
  }
  const auto piece = bytes.substr(0, std::min(bytes.find('\n'), max_framing_bytes) + 1);
  bytes.remove_prefix(piece.size());
  if ((framing_bytes_ += piece.size()) > max_framing_bytes) throw malformed("has a line or trailer that is too long");
  if (!(line_ += piece).ends_with('\n')) return {};

  const std::string line(trim(std::exchange(line_, "")));
  if (place_ == Place::size_line) {
    begin_chunk(line);
  } else if (place_ == Place::trailer) {
    read_trailer(line);
  } else {
    if (!line.empty()) throw malformed("has a chunk that is longer than it says");
    end_chunk();
    place_ = Place::size_line;
  }
  return {};
}

void ChunkDecoder::begin_chunk(std::string_view line) {
  constexpr std::string_view extension = ";chunk-signature=";
  const size_t mark = line.find(extension);
  const auto size = parse_number(line.substr(0, mark), 16);
  if (!size) throw malformed("has a chunk with no size");
  if (*size > payload_left_) throw malformed("is longer than x-amz-decoded-content-length");
  chunk_signature_ = mark == line.npos ? "" : line.substr(mark + extension.size());
  payload_left_ -= chunk_left_ = *size;
  place_ = *size > 0 ? Place::data : Place::trailer;
  if (*size == 0) end_chunk();
}

void ChunkDecoder::end_chunk() {
  if (!signed_) return;
  const std::string hash = to_hex(std::exchange(chunk_hash_, Digest("sha256")).finish());
  check_signature("AWS4-HMAC-SHA256-PAYLOAD", sha256_hex("") + "\n" + hash, chunk_signature_);
}

void ChunkDecoder::read_trailer(std::string_view line) {
  if (line.empty()) return;  // Clients differ in where they put empty lines.
  const size_t colon = line.find(':');
  if (colon == line.npos) throw malformed("has a trailer with no value");
  const std::string name = lower(line.substr(0, colon));
  if (name == "x-amz-trailer-signature") {
    trailer_signature_ = trim(line.substr(colon + 1));
  } else if (name == trailer_name_ && trailer_.fields.empty()) {
    trailer_.add(name, trim(line.substr(colon + 1)));
  } else {
    throw malformed("has a trailer that x-amz-trailer does not name");
  }
}

void ChunkDecoder::check_signature(std::string_view kind, std::string_view hashes, const std::string& claimed) {
  proof_.signature = proof_.signer.sign(kind, fmt::format("{}\n{}", proof_.signature, hashes));
  if (!same_secret(claimed, proof_.signature))
    throw S3Error(403, "SignatureDoesNotMatch", "The signature of a chunk or of the trailer is wrong.");
}

Headers ChunkDecoder::finish() {
  if (place_ != Place::trailer || payload_left_ > 0 || !line_.empty()) throw malformed("ends early");
  if (!trailer_name_) return {};
  const auto value = trailer_.get(*trailer_name_);
  if (!value) throw malformed("lacks its trailer");
  if (signed_)
    check_signature("AWS4-HMAC-SHA256-TRAILER", sha256_hex(*trailer_name_ + ":" + *value + "\n"), trailer_signature_);
  return trailer_;
}

ChunkEncoder::ChunkEncoder(Request& request)
    : trailer_name_(lower(request.headers.get(trailer_header).value())), payload_left_(request.length.value()) {
  const auto codings = request.headers.get("content-encoding");
  request.headers.set("Content-Encoding", codings ? *codings + ",aws-chunked" : "aws-chunked");
  request.headers.set(payload_hash_header, unsigned_chunks);
  request.headers.set(decoded_length_header, std::to_string(payload_left_));
  // Every digest of one kind has the same length.
  const Headers sample{{{trailer_name_, to_base64(digest_of(checksum_in(trailer_name_).value(), ""))}}};
  request.length = payload_left_ / sent_chunk_bytes * coded_size(sent_chunk_bytes) +
                   coded_size(payload_left_ % sent_chunk_bytes) + finish(sample).size();
}

std::string ChunkEncoder::encode(std::string_view payload) {
  std::string out;
  while (!payload.empty() && payload_left_ > 0) {
    if (chunk_left_ == 0) out += size_line(chunk_left_ = std::min(sent_chunk_bytes, payload_left_));
    const auto piece = payload.substr(0, chunk_left_);
    out += piece;
    payload.remove_prefix(piece.size());
    payload_left_ -= piece.size();
    if ((chunk_left_ -= piece.size()) == 0) out += "\r\n";
  }
  return out;
}

std::string ChunkEncoder::finish(const Headers& trailer) const {
  return fmt::format("0\r\n{}:{}\r\n\r\n", trailer_name_, trailer.get(trailer_name_).value());
}

}  // namespace b
