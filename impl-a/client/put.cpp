// A PUT call: one request, or a multipart upload.
#include "base/crc.hpp"
#include "base/text.hpp"
#include "client/pipeline.hpp"
#include "client/profiler_range.hpp"
#include "memory/access.hpp"
#include "memory/pages.hpp"
#include "protocol/checksums.hpp"
#include "protocol/names.hpp"
#include "protocol/xml.hpp"

namespace objwire::client {
namespace {

using protocol::Xml;

constexpr std::size_t kMaxAnswerSize = kMiB;
constexpr Duration kAbortBound{1000};

// Which requests of a multipart upload a caller's header belongs on.
bool is_condition(const std::string& name) { return name == "if-match" || name == "if-none-match"; }
bool is_for_every_request(const std::string& name) {
  return name.starts_with("x-amz-server-side-encryption-customer-") || name == "x-amz-request-payer" ||
         name == "x-amz-expected-bucket-owner";
}

class Upload {
 public:
  Upload(Job& job, const PutRequest& request, const Origin& from)
      : job_(job),
        request_(request),
        buffer_(std::get_if<Buffer>(&from)),
        source_(std::get_if<Source>(&from)),
        stream_(source_ && source_->read_next),
        size_(buffer_   ? buffer_->size
              : stream_ ? 0
                        : source_->size),
        given_(!request.checksum_value.empty()),
        computing_(!given_ && request.checksum != Checksum::none) {}

  Result<void> run() {
    TRY(validate());
    if (buffer_) job_.standing = job_.context.registry.find(*buffer_);
    Split split;
    if (size_ > 0 || stream_) split = TRY(job_.split(stream_ ? UINT64_MAX : size_, buffer_, protocol::kMinPartSize));
    part_size_ = std::max(split.piece_size, (size_ + protocol::kMaxParts - 1) / protocol::kMaxParts);
    const std::uint64_t staged = part_size_ * split.parallel;
    const memory::Pages staging = TRY(memory::Pages::allocate(buffer_   ? 0
                                                              : stream_ ? staged
                                                                        : std::min(size_, staged)));
    staging_ = staging.bytes();
    const Buffer first = TRY(next_piece(0));
    if (ended_) {
      Request request{"PUT", protocol::Target::of(request_.name), request_.headers};
      if (given_) request.headers.emplace_back(protocol::header_for(request_.checksum), request_.checksum_value);
      take(TRY(send_piece(job_, std::move(request), first)));
      return {};
    }
    if (given_ && !is_crc(request_.checksum)) {
      return fail(ErrorKind::invalid_argument, "S3 checks an upload in parts only against a CRC, and not a given {}",
                  name_of(request_.checksum));
    }
    TRY(create());
    const auto done = send_parts(first, split.parallel);
    if (!done) abort();
    return done;
  }

 private:
  Request upload_request(const char* method) const {
    Request request{method, protocol::Target::of(request_.name, {{"uploadId", id_}}), request_.headers};
    std::erase_if(request.headers, [](const auto& header) { return !is_for_every_request(header.first); });
    return request;
  }

  Result<void> validate() const {
    if (buffer_) TRY(memory::validate(*buffer_));
    if (source_ && !source_->read && !stream_)
      return fail(ErrorKind::invalid_argument, "the source has no read function");
    if (size_ > kMaxWindow * protocol::kMaxParts) return fail(ErrorKind::invalid_argument, "the object is too large");
    const auto raw = from_base64(request_.checksum_value);
    if (given_ && (!raw || raw->size() != digest_size(request_.checksum))) {
      return fail(ErrorKind::invalid_argument, "expected a {} checksum of {} bytes in base64, but got '{}'",
                  name_of(request_.checksum), digest_size(request_.checksum), printable(request_.checksum_value));
    }
    return {};
  }

  // The next bytes of the payload. A stream's end shows only when a piece comes out short, perhaps empty.
  Result<Buffer> next_piece(std::size_t lane) {
    const std::uint64_t offset = taken_;
    std::uint64_t length = stream_ ? part_size_ : std::min(part_size_, size_ - offset);
    const MutableBytes staged = buffer_ ? MutableBytes() : staging_.subspan(lane * part_size_, length);
    if (stream_) {
      length = TRY(memory::fill({staged.data(), staged.size()}, source_->read_next));
    } else if (source_) {
      TRY(source_->read(offset, staged));
    }
    taken_ += length;
    ended_ = stream_ ? length < part_size_ : taken_ == size_;
    return buffer_ ? memory::slice(*buffer_, offset, length) : Buffer{staged.data(), length};
  }

  // It may run on any thread.
  Result<Carried> send_piece(Job& job, Request request, const Buffer& payload) const {
    Piece piece{Direction::put, std::move(request), payload};
    std::string raw = from_base64(request_.checksum_value).value_or("");
    if (computing_) {
      raw = TRY(memory::checksum(payload, request_.checksum, job.deadline));
      piece.request.headers.emplace_back(protocol::header_for(request_.checksum), to_base64(raw));
    }
    if (request_.checksum == Checksum::md5) piece.md5 = raw;
    Carried carried = TRY(carry(job, piece));
    if (computing_) carried.checksum = to_base64(raw);
    return carried;
  }

  void take(const Carried& carried) {
    job_.report.headers = carried.response.headers;
    job_.report.etag = find_header(job_.report.headers, "etag").value_or("");
    job_.report.object_size = job_.report.bytes();
    job_.advance(size_);
  }

  // Returns one field of the answer, which may hold an error even with status 200.
  Result<std::string> post(const Request& request, std::string_view root, std::string_view field) {
    std::string value;
    const auto take = [&](Response& response) -> Result<void> {
      const std::string body = TRY(response.read_text(kMaxAnswerSize));
      const auto answer = Xml::parse(trim(body));
      if (answer && answer->name == "Error") return protocol::error_in(response.head.status, body);
      if (answer && answer->name == root) value = answer->field(field);
      if (value.empty()) return fail(ErrorKind::protocol, "expected {} with {} from the server", root, field);
      job_.report.headers = response.head.headers;
      return {};
    };
    TRY(job_.plain(request, take));
    return value;
  }

  Result<void> create() {
    Request request{"POST", protocol::Target::of(request_.name, {{"uploads", ""}}), request_.headers};
    std::erase_if(request.headers, [](const auto& header) { return is_condition(header.first); });
    if (request_.checksum != Checksum::md5 && request_.checksum != Checksum::none) {
      request.headers.emplace_back(protocol::kAlgorithmHeader, to_upper(name_of(request_.checksum)));
    }
    if (given_) request.headers.emplace_back(protocol::kChecksumTypeHeader, "FULL_OBJECT");
    id_ = TRY(post(request, "InitiateMultipartUploadResult", "UploadId"));
    return {};
  }

  Result<void> start_part(Pipeline& pipeline, const Buffer& payload) {
    if (++parts_ > protocol::kMaxParts) {
      return fail(ErrorKind::invalid_argument, "the stream is longer than {} parts of {} bytes", protocol::kMaxParts,
                  part_size_);
    }
    Request request = upload_request("PUT");
    request.target.query.emplace_back("partNumber", std::to_string(parts_));
    pipeline.start([this, request, payload](Job& job) { return send_piece(job, request, payload); });
    return {};
  }

  Result<void> send_parts(const Buffer& first, std::size_t parallel) {
    Xml parts{"CompleteMultipartUpload"};
    Pipeline pipeline(job_, parallel);
    TRY(start_part(pipeline, first));
    while (!ended_ || !pipeline.empty()) {
      if (!ended_ && !pipeline.full()) {
        const Buffer payload = TRY(next_piece(pipeline.next_lane()));
        if (payload.size > 0) TRY(start_part(pipeline, payload));
        continue;
      }
      const Carried carried = TRY(pipeline.next());
      take(carried);
      const std::size_t number = parts.children.size() + 1;
      if (job_.report.etag.empty()) return fail(ErrorKind::protocol, "the server gave part {} no ETag", number);
      Xml& part = parts.add("Part");
      part.add("PartNumber", number);
      part.add("ETag", job_.report.etag);
      if (computing_ && request_.checksum != Checksum::md5) {
        part.add(protocol::element_for(request_.checksum), carried.checksum);
      }
    }
    return complete(parts);
  }

  Result<void> complete(const Xml& parts) {
    Request request = upload_request("POST");
    for (const auto& header : request_.headers) {
      if (is_condition(header.first)) request.headers.push_back(header);
    }
    if (given_) {
      request.headers.emplace_back(protocol::header_for(request_.checksum), request_.checksum_value);
      request.headers.emplace_back(protocol::kChecksumTypeHeader, "FULL_OBJECT");
    }
    request.body = parts.to_string();
    request.work = taken_;
    job_.report.etag = TRY(post(request, "CompleteMultipartUploadResult", "ETag"));
    return {};
  }

  void abort() {
    job_.deadline = Deadline::after(kAbortBound);
    std::ignore = job_.plain(upload_request("DELETE"), [](Response&) { return Result<void>(); });
  }

  Job& job_;
  const PutRequest& request_;
  const Buffer* buffer_;
  const Source* source_;
  const bool stream_;
  const std::uint64_t size_;  // 0 for a stream.
  const bool given_;          // The caller has given the checksum.
  const bool computing_;
  std::uint64_t taken_ = 0;
  bool ended_ = false;
  std::uint32_t parts_ = 0;
  std::uint64_t part_size_ = 0;
  MutableBytes staging_;
  std::string id_;
};

}  // namespace

Result<Report> put(Job& job, const PutRequest& request, const Origin& from) {
  const ProfilerRange range("put", request.name);
  TRY(validate(request.name, request.headers));
  TRY(Upload(job, request, from).run());
  return std::move(job.report);
}

}  // namespace objwire::client
