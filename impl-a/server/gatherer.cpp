#include "server/gatherer.hpp"

#include <cstring>

#include "protocol/conditions.hpp"
#include "protocol/reads.hpp"
#include "server/operations.hpp"

namespace objwire::server {
namespace {

static_assert(kMaxReadLength <= Staging::kSlotSize);

Result<std::unique_ptr<ObjectReader>> open(const Exchange& exchange, const ObjectVersion& object,
                                           std::shared_ptr<Storage>& view) {
  TRY(protocol::check_bucket_name(object.name.bucket));
  TRY(protocol::check_key(object.name.key));
  TRY(exchange.authorize("GetObject", object.name));
  view = TRY(exchange.storage_for("GetObject", object.version_id));
  auto reader = TRY(view->open(object.name));
  if (!object.version_id.empty()) TRY(exchange.check_version(object.version_id));
  if (!object.if_match.empty()) TRY(protocol::check_read_conditions({{"if-match", object.if_match}}, reader->info()));
  const std::size_t size = reader->info().etag.size();
  if (size == 0 || size > protocol::kMaxEtag)
    return fail(ErrorKind::system, "the store gave an ETag of {} bytes", size);
  return reader;
}

// Random reads miss every cache, so each asks early for the memory of a later one.
void copy_all(Bytes object, std::span<Fetch> fetches) {
  constexpr std::size_t kAhead = 8;
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kMostAhead = 512;
  for (std::size_t i = 0; i < fetches.size(); ++i) {
    const Fetch& later = fetches[std::min(i + kAhead, fetches.size() - 1)];
    for (std::size_t at = 0; at < std::min(later.to.size(), kMostAhead); at += kLine) {
      __builtin_prefetch(&object[later.offset + at]);
    }
    std::memcpy(fetches[i].to.data(), &object[fetches[i].offset], fetches[i].to.size());
    fetches[i].status = ReadStatus::ok;
  }
}

}  // namespace

Gatherer::Gatherer(Exchange& exchange, const std::vector<ObjectVersion>& objects) : loans_(exchange.service.loans) {
  for (const ObjectVersion& object : objects) {
    std::shared_ptr<Storage> view;
    auto reader = open(exchange, object, view);
    if (reader) {
      states_.push_back({200, (*reader)->info().size, (*reader)->info().etag});
    } else {
      states_.push_back({visible_error(reader.error()).status});
      exchange.record.error = describe(reader.error());
    }
    sources_.push_back({object.name, view, reader ? std::move(*reader) : nullptr});
  }
  exchange.record.name = objects.front().name;
}

Result<void> Gatherer::deliver(Access& access, std::span<const Read> reads, std::span<ReadStatus> statuses) {
  while (!reads.empty()) {
    turn_ = (turn_ + 1) % tickets_.size();
    TRY(access.wait(tickets_[turn_]));
    const std::size_t count = plan(access, reads, statuses);
    for (Source& source : sources_) fill(access, source);
    TRY(post(access, reads.first(count), statuses));
    reads = reads.subspan(count);
    statuses = statuses.subspan(count);
  }
  return {};
}

std::size_t Gatherer::plan(const Access& access, std::span<const Read> reads, std::span<ReadStatus> statuses) {
  for (Source& source : sources_) {
    source.fetches.clear();
    source.posted = 0;
  }
  const std::uint64_t window = access.token().size();
  MutableBytes room = access.staging().slot(turn_);
  for (std::size_t i = 0; i < reads.size(); ++i) {
    const Read& read = reads[i];
    statuses[i] = protocol::check_read(read, states_, window);
    if (statuses[i] != ReadStatus::ok) continue;
    if (read.length > room.size()) return i;
    sources_[read.object].fetches.push_back({read.offset, room.first(read.length)});
    room = room.subspan(read.length);
  }
  return reads.size();
}

void Gatherer::fill(const Access& access, Source& source) {
  if (source.fetches.empty()) return;
  if (const auto held = loans_.borrow_whole(access.device(), source.name, *source.reader, source.fetches.size())) {
    copy_all(held->loan.bytes, source.fetches);
  } else {
    source.reader->gather(source.fetches);
  }
}

// A read that failed is left out: its part of the slot holds some earlier request's bytes.
Result<void> Gatherer::post(Access& access, std::span<const Read> reads, std::span<ReadStatus> statuses) {
  Bytes run;
  std::uint64_t at = 0;
  for (std::size_t i = 0; i < reads.size(); ++i) {
    if (statuses[i] != ReadStatus::ok) continue;
    Source& source = sources_[reads[i].object];
    const Fetch& fetch = source.fetches[source.posted++];
    if (fetch.status != ReadStatus::ok) {
      statuses[i] = fetch.status == ReadStatus::changed ? fetch.status : ReadStatus::failed;
    } else if (reads[i].at == at + run.size() && fetch.to.data() == run.data() + run.size()) {
      run = {run.data(), run.size() + fetch.to.size()};
    } else {
      TRY(write(access, run, at));
      run = fetch.to;
      at = reads[i].at;
    }
  }
  return write(access, run, at);
}

Result<void> Gatherer::write(Access& access, Bytes bytes, std::uint64_t at) {
  for (const Segment& segment : access.token().segments) {
    if (bytes.empty()) break;
    if (at >= segment.length) {
      at -= segment.length;
      continue;
    }
    const Bytes piece = bytes.first(std::min<std::uint64_t>(bytes.size(), segment.length - at));
    TRY(access.check());
    tickets_[turn_] =
        TRY(access.post({Direction::get, piece, access.staging_key(), segment.address + at, segment.rkey}));
    bytes_ += piece.size();
    bytes = bytes.subspan(piece.size());
    at = 0;
  }
  return {};
}

}  // namespace objwire::server
