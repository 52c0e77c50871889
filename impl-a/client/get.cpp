// A GET call, in as many ranges as it needs.
#include "base/text.hpp"
#include "client/pipeline.hpp"
#include "client/profiler_range.hpp"
#include "client/verifier.hpp"
#include "memory/access.hpp"
#include "memory/pages.hpp"
#include "protocol/names.hpp"

namespace objwire::client {
namespace {

// A sink's first range is small, so that a small object does not cost the registration of a large buffer.
constexpr std::uint64_t kFirstStaged = 4 * kMiB;

Result<void> validate(const GetRequest& request, const Destination& to) {
  TRY(client::validate(request.name, request.headers));
  if (const auto* buffer = std::get_if<Buffer>(&to)) {
    TRY(memory::validate(*buffer));
  } else if (!std::get<Sink>(to)) {
    return fail(ErrorKind::invalid_argument, "the sink is empty");
  }
  if (request.part_number > protocol::kMaxParts || (request.part_number != 0 && request.range)) {
    return fail(ErrorKind::invalid_argument, "expected a part number of at most 10000, or a range, but not both");
  }
  if (request.range && request.range->length > 0 &&
      !fits(request.range->offset, request.range->length - 1, UINT64_MAX)) {
    return fail(ErrorKind::invalid_argument, "the range ends past 2^64 - 1");
  }
  return {};
}

class Download {
 public:
  Download(Job& job, const GetRequest& request, const Destination& to)
      : job_(job),
        buffer_(std::get_if<Buffer>(&to)),
        sink_(std::get_if<Sink>(&to)),
        capacity_(buffer_ ? buffer_->size : UINT64_MAX),
        wanted_(request.range.value_or(Range{0, UINT64_MAX})),
        ranged_(request.range.has_value()),
        by_part_(request.part_number != 0),
        verifying_(request.verify && !ranged_ && !by_part_),
        base_{"GET", protocol::Target::of(request.name), request.headers} {
    if (by_part_) base_.target.query.emplace_back("partNumber", std::to_string(request.part_number));
    if (!request.version_id.empty()) base_.target.query.emplace_back("versionId", request.version_id);
  }

  Result<void> run() {
    if (wanted_.length == 0) return {};
    if (ranged_ && capacity_ == 0) return does_not_fit(0);
    if (buffer_) job_.standing = job_.context.registry.find(*buffer_);
    const Split split =
        by_part_ && buffer_ ? Split{kMaxWindow} : TRY(job_.split(std::min(capacity_, wanted_.length), buffer_, 1));
    piece_size_ = split.piece_size;
    const memory::Pages staging = TRY(memory::Pages::allocate(buffer_ ? 0 : piece_size_ * split.parallel));
    staging_ = staging.buffer();

    const Carried first = TRY(fetch_first());
    const std::uint64_t length = first.delivered.range.length;
    total_ = TRY(learn_from(first));
    if (verifying_) {
      if (auto made = TRY(Verifier::create(job_, base_, first.response, length == total_)))
        verifier_.emplace(std::move(*made));
    }
    TRY(deliver(place(0, length, 0), first.by_rdma));
    TRY(fetch_rest(split.parallel));
    if (verifier_) job_.report.verified = TRY(verifier_->finish());
    return {};
  }

 private:
  // Where the bytes go that lie that far into the call.
  Buffer place(std::uint64_t at, std::uint64_t length, std::size_t lane) const {
    return buffer_ ? memory::slice(*buffer_, at, length) : memory::slice(staging_, lane * piece_size_, length);
  }

  Result<Carried> fetch(Job& job, const Buffer& to, std::optional<Range> range, const Headers& more = {}) const {
    Piece piece{Direction::get, base_, to, range};
    if (range) piece.request.headers.emplace_back("range", protocol::to_range_header(*range));
    for (const auto& [name, value] : more) set_header(piece.request.headers, name, value);
    return carry(job, piece);
  }

  Result<Carried> fetch_first() {
    const Headers mode = verifying_ ? Headers{{kChecksumModeHeader, "ENABLED"}} : Headers{};
    const std::uint64_t most =
        std::min(capacity_, buffer_ || by_part_ ? piece_size_ : std::min(piece_size_, kFirstStaged));
    if (by_part_ || (!ranged_ && capacity_ <= most)) return fetch(job_, place(0, most, 0), std::nullopt, mode);
    const std::uint64_t length = std::min(wanted_.length, most);
    auto first = fetch(job_, place(0, length, 0), Range{wanted_.offset, length}, mode);
    if (first || ranged_) return first;
    // An empty object has no ranges. And a server that ignores Range sends an object that may need the whole piece.
    const bool whole =
        first.error().status == 416 || (sink_ && most < piece_size_ && first.error().kind == ErrorKind::protocol);
    return whole ? fetch(job_, place(0, std::min(capacity_, piece_size_), 0), std::nullopt, mode) : first;
  }

  Result<void> fetch_rest(std::size_t parallel) {
    Pipeline pipeline(job_, parallel);
    for (std::uint64_t started = delivered_; delivered_ < total_;) {
      while (started < total_ && !pipeline.full()) {
        const Buffer to = place(started, std::min(piece_size_, total_ - started), pipeline.next_lane());
        pipeline.start([this, to, offset = wanted_.offset + started](Job& job) { return fill(job, to, offset); });
        pending_.push_back(to);
        started += to.size;
      }
      const Carried carried = TRY(pipeline.next());
      TRY(deliver(pending_.front(), carried.by_rdma));
      pending_.pop_front();
    }
    return {};
  }

  // A server may answer with less than a range, so a piece can take several requests. It may run on any thread.
  Result<Carried> fill(Job& job, const Buffer& to, std::uint64_t offset) const {
    Carried all;
    for (std::uint64_t filled = 0; filled < to.size;) {
      const std::uint64_t left = to.size - filled;
      const Carried next = TRY(fetch(job, memory::slice(to, filled, left), Range{offset + filled, left}));
      if (next.delivered.range.length == 0 || next.delivered.object_size != job_.report.object_size ||
          find_header(next.response.headers, "etag").value_or("") != job_.report.etag) {
        return fail(ErrorKind::protocol, "the object changed between two ranges");
      }
      filled += next.delivered.range.length;
      all.by_rdma = all.by_rdma || next.by_rdma;
    }
    return all;
  }

  // Returns the length of the whole call, and ties later ranges to this version (SIZE-3).
  Result<std::uint64_t> learn_from(const Carried& first) {
    Report& report = job_.report;
    report.headers = first.response.headers;
    report.etag = find_header(report.headers, "etag").value_or("");
    report.object_size = first.delivered.object_size;
    const auto version = find_header(report.headers, "x-amz-version-id");
    const bool versioned = version.value_or("null") != "null";
    if (!report.etag.empty()) {
      set_header(base_.headers, "if-match", report.etag);
    } else if (versioned) {
      set_header(base_.target.query, "versionId", *version);
    }
    if (by_part_) return part_length(first);
    if (first.delivered.range.offset != wanted_.offset) {
      return fail(ErrorKind::protocol, "the server sent a range that was not asked for");
    }
    const std::uint64_t total = std::min(wanted_.length, report.object_size - wanted_.offset);
    if (total > capacity_) return does_not_fit(capacity_);
    if (first.delivered.range.length < total && report.etag.empty() && !versioned) {
      return fail(ErrorKind::protocol, "the server gave no ETag, so the object cannot be read in ranges");
    }
    return total;
  }

  // A short 206 for a part looks like a whole one, so only HEAD can tell (PLC-7).
  Result<std::uint64_t> part_length(const Carried& first) {
    const auto [offset, length] = first.delivered.range;
    if (!first.by_rdma || offset + length == first.delivered.object_size) return length;
    Request head = base_;
    head.method = "HEAD";
    std::optional<std::uint64_t> whole;
    const auto take = [&](Response& response) -> Result<void> {
      whole = parse_number(find_header(response.head.headers, "content-length").value_or(""));
      return {};
    };
    TRY(job_.plain(head, take));
    if (whole > length) return does_not_fit(std::min(capacity_, piece_size_));
    if (whole != length) return fail(ErrorKind::protocol, "HEAD and GET disagree on the part's size");
    return length;
  }

  Result<void> deliver(const Buffer& piece, bool by_rdma) {
    if (verifier_) {
      if (by_rdma) TRY(memory::flush(piece));
      TRY(memory::read(piece, [&](Bytes bytes) { return verifier_->update(bytes); }));
    }
    if (sink_) TRY((*sink_)({static_cast<const std::byte*>(piece.data), piece.size}));
    delivered_ += piece.size;
    job_.advance(total_);
    return {};
  }

  Job& job_;
  const Buffer* buffer_;
  const Sink* sink_;
  const std::uint64_t capacity_;
  const Range wanted_;
  const bool ranged_;
  const bool by_part_;
  const bool verifying_;
  Request base_;
  std::optional<Verifier> verifier_;
  std::uint64_t total_ = 0;
  std::uint64_t delivered_ = 0;
  std::deque<Buffer> pending_;  // Where the pieces that have been started go, in order.
  std::uint64_t piece_size_ = 0;
  Buffer staging_;
};

}  // namespace

Result<Report> get(Job& job, const GetRequest& request, const Destination& to) {
  const ProfilerRange range("get", request.name);
  TRY(validate(request, to));
  TRY(Download(job, request, to).run());
  if (const auto* buffer = std::get_if<Buffer>(&to); buffer && job.report.rdma_bytes > 0) TRY(memory::flush(*buffer));
  return std::move(job.report);
}

}  // namespace objwire::client
