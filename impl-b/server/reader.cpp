#include "server/reader.hpp"

#include "protocol/s3.hpp"
#include "server/parallel.hpp"

namespace b {
namespace {

static_assert(Lane::bytes >= max_read_bytes);

/// A request to an upstream costs more than this many bytes that nobody wants.
constexpr uint64_t max_gap = 64 << 10;

Response get(Store& store, Request request) try {
  request.headers.set(payload_hash_header, unsigned_payload);
  return store.begin(std::move(request))->finish();
} catch (const S3Error& error) {
  return error_response(error);
}

}  // namespace

Reader::Reader(Store& store, RemoteWindow& window, std::vector<ObjectName> names, const Check& check)
    : fetch_([&store](const Request& request) { return get(store, request); }),
      parallel_requests_(store.parallel_requests()),
      window_(window),
      names_(std::move(names)),
      states_(names_.size()) {
  for_each_index(names_.size(), parallel_requests_, [&](size_t index) {
    check();
    try {
      states_[index] = look_up(fetch_, names_[index]);
    } catch (const Failure&) {
      states_[index] = {.status = 503};  // As for a GET whose upstream fails.
    }
  });
}

std::vector<ReadStatus> Reader::serve_some(std::span<const Read> reads, const Check& check) {
  std::vector<ReadStatus> statuses(reads.size());
  std::vector<Piece> pieces;
  size_t count = 0;
  for (size_t room = window_.buffer().size(); count < reads.size(); ++count) {
    statuses[count] = judge(reads[count], states_, window_.token().size());
    if (statuses[count] != ReadStatus::ok) continue;
    if (reads[count].length() > room) break;
    room -= reads[count].length();
    pieces.push_back({reads[count], &statuses[count]});
  }
  // Destinations that touch are staged side by side, so that one WRITE can carry them.
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.read.at(); });
  for (size_t i = 1; i < pieces.size(); ++i)
    pieces[i].staged_at = pieces[i - 1].staged_at + pieces[i - 1].read.length();
  stage(pieces, check);
  write(std::move(pieces), check);
  statuses.resize(count);
  return statuses;
}

/// Sources that lie near each other share one request to the store.
void Reader::stage(std::vector<Piece> pieces, const Check& check) {
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return std::pair(piece.read.object(), piece.read.offset()); });
  std::vector<Neighbours> groups;
  for (std::span<const Piece> rest = pieces; !rest.empty();) {
    const Read& first = rest[0].read;
    uint64_t end = first.offset() + first.length();
    size_t count = 1;
    for (; count < rest.size(); ++count) {
      const Read& next = rest[count].read;
      const uint64_t next_end = next.offset() + next.length(), gap = next.offset() - std::min(next.offset(), end);
      if (next.object() != first.object() || gap > max_gap || next_end - first.offset() > max_read_bytes) break;
      end = std::max(end, next_end);
    }
    groups.push_back({rest.first(count), first.offset(), end});
    rest = rest.subspan(count);
  }
  for_each_index(groups.size(), parallel_requests_, [&](size_t index) {
    check();
    stage_neighbours(groups[index]);
  });
}

void Reader::stage_neighbours(const Neighbours& neighbours) const {
  const auto& [pieces, first, end] = neighbours;
  const uint32_t object = pieces[0].read.object();
  std::vector<char> range(end - first);
  ReadStatus status = ReadStatus::none;
  try {
    status = read_version(fetch_, names_[object], states_[object], first, range);
  } catch (const Failure&) {
    status = ReadStatus::failed;
  }
  for (const Piece& piece : pieces) {
    *piece.status = status;
    if (status == ReadStatus::ok)
      std::copy_n(&range[piece.read.offset() - first], piece.read.length(), &window_.buffer()[piece.staged_at]);
  }
}

void Reader::write(std::vector<Piece> pieces, const Check& check) {
  // The others' places hold whatever the staging buffer last carried (CON-1).
  std::erase_if(pieces, [](const Piece& piece) { return *piece.status != ReadStatus::ok; });
  for (auto next = pieces.begin(); next != pieces.end();) {
    const Piece& first = *next;
    uint64_t length = 0;
    while (next != pieces.end() && next->read.at() == first.read.at() + length &&
           next->staged_at == first.staged_at + length) {
      length += next++->read.length();
    }
    check();
    window_.move(Direction::get, first.read.at(), length, first.staged_at);
  }
}

}  // namespace b
