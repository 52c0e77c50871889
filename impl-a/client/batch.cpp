// A batch call, in as many requests as it needs, or as ranged GETs.
#include "base/text.hpp"
#include "client/carry.hpp"
#include "client/petition.hpp"
#include "client/profiler_range.hpp"
#include "memory/access.hpp"
#include "protocol/reads.hpp"

namespace objwire::client {
namespace {

// The reads of one request, with only the objects and the part of the buffer that they use.
struct Portion {
  protocol::ReadBatch message;
  std::vector<std::size_t> reads;      // For each read of the message, its index in the call.
  std::vector<std::uint32_t> objects;  // Likewise.
  Buffer window;
  std::uint64_t bytes = 0;
  std::size_t end = 0;  // The first read of the call that it leaves.
};

bool is_refusal(const Error& error) { return error.kind == ErrorKind::s3 && error.status < 500 && !is_passing(error); }

class Batch {
 public:
  Batch(Job& job, const BatchRequest& request, const Buffer& to)
      : job_(job), report_(job.report), reads_(request.reads), objects_(request.objects), to_(to) {
    report_.objects.resize(objects_.size());
    report_.statuses.resize(reads_.size(), ReadStatus::failed);
    for (const Read& read : reads_) total_ += read.length;
  }

  Result<void> run() {
    job_.standing = job_.context.registry.find(to_);
    const std::uint64_t most_bytes = TRY(job_.split(0, &to_, 1)).piece_size;
    std::size_t next = 0;
    while (next < reads_.size() && !job_.rdma_ruled_out) {
      Portion portion = cut(next, most_bytes);
      const auto sent = portion.reads.empty() ? Result<void>() : send(portion);
      if (sent) {
        next = portion.end;
        job_.advance(total_);
      } else if (may_fall_back(sent.error())) {
        job_.rdma_ruled_out = sent.error();
      } else {
        return sent;
      }
    }
    for (; next < reads_.size(); ++next) {
      report_.statuses[next] = TRY(get_range(reads_[next]));
      job_.advance(total_);
    }
    return {};
  }

 private:
  bool may_fall_back(const Error& error) const {
    return job_.context.config.fallback && !is_refusal(error) && error.kind != ErrorKind::cancelled &&
           error.kind != ErrorKind::timed_out;
  }

  // `ok` for a read that is worth asking for.
  ReadStatus foresee(const Read& read) const {
    if (!protocol::is_valid(read, objects_.size(), to_.size)) return ReadStatus::invalid;
    const bool known = report_.objects[read.object].status != 0;
    return known ? protocol::check_read(read, report_.objects, to_.size) : ReadStatus::ok;
  }

  Portion cut(std::size_t first, std::uint64_t most_bytes) {
    constexpr std::uint32_t kAbsent = UINT32_MAX;
    Portion portion;
    std::vector<std::uint32_t> places(objects_.size(), kAbsent);
    std::size_t size = 0;
    std::uint64_t low = to_.size;
    std::uint64_t high = 0;
    for (portion.end = first; portion.end < reads_.size(); ++portion.end) {
      const Read& read = reads_[portion.end];
      if (const ReadStatus status = foresee(read); status != ReadStatus::ok) {
        report_.statuses[portion.end] = status;
        continue;
      }
      std::uint32_t& place = places[read.object];
      size += sizeof(Read) + (place == kAbsent ? protocol::encoded_size(objects_[read.object]) : 0);
      const bool full = portion.reads.size() == protocol::kMaxBatchReads || size > kMessageRoom ||
                        portion.bytes + read.length > most_bytes;
      if (full && !portion.reads.empty()) break;
      if (place == kAbsent) {
        place = static_cast<std::uint32_t>(portion.objects.size());
        portion.objects.push_back(read.object);
        portion.message.objects.push_back(objects_[read.object]);
      }
      portion.reads.push_back(portion.end);
      portion.message.reads.push_back({read.offset, read.at, read.length, place});
      portion.bytes += read.length;
      low = std::min(low, read.at);
      high = std::max(high, read.at + read.length);
    }
    for (Read& read : portion.message.reads) read.at -= low;
    if (high > low) portion.window = memory::slice(to_, low, high - low);
    return portion;
  }

  Result<void> send(Portion& portion) {
    return petition(job_, &Extensions::batch, portion.window, [&](std::unique_ptr<Window>& window) -> Result<void> {
      portion.message.session = window->session->welcome.session;
      portion.message.token = to_ow1_token(window->token());
      const auto done = TRY(window->session->ask<protocol::BatchDone>(portion.message, window->credentials(),
                                                                      job_.deadline, portion.bytes));
      if (done.objects.size() != portion.objects.size() || done.statuses.size() != portion.reads.size()) {
        return fail(ErrorKind::protocol, "the server's BatchDone does not fit the request");
      }
      window->release();
      take(portion, done);
      return {};
    });
  }

  void take(const Portion& portion, const protocol::BatchDone& done) {
    std::vector<bool> same;
    for (std::size_t i = 0; i < portion.objects.size(); ++i) same.push_back(learn(portion.objects[i], done.objects[i]));
    for (std::size_t i = 0; i < portion.reads.size(); ++i) {
      const Read& read = portion.message.reads[i];
      ReadStatus status = done.statuses[i];
      if (status == ReadStatus::ok) status = protocol::check_read(read, done.objects, portion.window.size);
      if (!same[read.object])
        status = done.objects[read.object].status < 500 ? ReadStatus::changed : ReadStatus::failed;
      if (status == ReadStatus::ok) report_.rdma_bytes += read.length;
      report_.statuses[portion.reads[i]] = status;
    }
  }

  // Ties the call to the first version that it sees, and says whether this is surely that one (BAT-10).
  bool learn(std::uint32_t object, const ObjectState& state) {
    ObjectState& first = report_.objects[object];
    if (first.status != 0) return state == first && (!state.etag.empty() || !objects_[object].version_id.empty());
    first = state;
    if (!state.etag.empty() && is_valid_header("if-match", state.etag)) objects_[object].if_match = state.etag;
    return true;
  }

  Request request_for(const char* method, std::uint32_t object) const {
    const auto& [name, version_id, if_match] = objects_[object];
    Request request{method, protocol::Target::of(name)};
    if (!version_id.empty()) request.target.query.emplace_back("versionId", version_id);
    if (!if_match.empty()) request.headers.emplace_back("if-match", if_match);
    return request;
  }

  Result<void> look_up(std::uint32_t object) {
    const auto found = job_.plain(request_for("HEAD", object), [&](Response& response) -> Result<void> {
      const Headers& headers = response.head.headers;
      const auto size = parse_number(find_header(headers, "content-length").value_or(""));
      if (!size) return fail(ErrorKind::protocol, "the server's answer to HEAD has no size");
      learn(object, {200, *size, find_header(headers, "etag").value_or("")});
      return {};
    });
    if (found || found.error().kind != ErrorKind::s3) return found;
    learn(object, {found.error().status});
    return {};
  }

  Result<ReadStatus> get_range(const Read& read) {
    if (foresee(read) == ReadStatus::ok && report_.objects[read.object].status == 0) TRY(look_up(read.object));
    if (const ReadStatus status = foresee(read); status != ReadStatus::ok) return status;
    const Range range{read.offset, read.length};
    Piece piece{Direction::get, request_for("GET", read.object), memory::slice(to_, read.at, read.length), range};
    piece.request.headers.emplace_back("range", protocol::to_range_header(range));
    const auto carried = carry(job_, piece);
    if (!carried) {
      const Error& error = carried.error();
      if (error.kind != ErrorKind::s3) return error;
      return error.status == 404 || error.status == 412 || error.status == 416 ? ReadStatus::changed
                                                                               : ReadStatus::failed;
    }
    const ObjectState state{200, carried->delivered.object_size,
                            find_header(carried->response.headers, "etag").value_or("")};
    if (!learn(read.object, state)) return ReadStatus::changed;
    return carried->delivered.range == range ? ReadStatus::ok : ReadStatus::failed;
  }

  Job& job_;
  Report& report_;
  const std::vector<Read>& reads_;
  std::vector<ObjectVersion> objects_;
  const Buffer to_;
  std::uint64_t total_ = 0;
};

}  // namespace

Result<Report> read_batch(Job& job, const BatchRequest& request, const Buffer& to) {
  const ProfilerRange range("read_batch", {});
  TRY(validate(request.objects));
  TRY(memory::validate(to));
  TRY(Batch(job, request, to).run());
  if (job.report.rdma_bytes > 0) TRY(memory::flush(to));
  return std::move(job.report);
}

}  // namespace objwire::client
