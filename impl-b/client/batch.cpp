#include "client/batch.hpp"

#include "protocol/version.hpp"

namespace b {
namespace {

// Upper bounds on what a ReadBatch spends on its session and token, and on an object besides its strings.
constexpr size_t message_overhead = 1024;
constexpr size_t object_overhead = 72;

size_t encoded_size(const ObjectName& name) {
  return object_overhead + name.bucket.size() + name.key.size() + name.version_id.size() + name.if_match.size();
}

bool same_version(const ObjectName& name, const ObjectState& first, const ObjectState& later) {
  const bool can_tell = !first.etag.empty() || !name.version_id.empty();
  return can_tell && is_readable(later) && later.etag == first.etag && later.size == first.size;
}

}  // namespace

BatchResult Batch::run(const Requester* fallback) {
  result_.objects.resize(call_.objects.size());
  result_.statuses.assign(call_.reads.size(), ReadStatus::invalid);
  std::vector<size_t> valid;
  for (size_t i = 0; i < call_.reads.size(); ++i) {
    if (is_valid(call_.reads[i], call_.objects.size(), call_.buffer.size())) valid.push_back(i);
  }
  for (std::span<const size_t> rest = valid; !rest.empty();) {
    const auto session = ways_.empty() ? nullptr : ways_.extensions().session(call_.deadline);
    const Share share = next_share(rest, session ? session->max_transfer_bytes : UINT64_MAX);
    // A retry has a grant of its own, which no other call can revoke (CON-6).
    bool is_first = true;
    const auto why = seek_admission(ways_, "batch", call_.deadline, [&](const Way& way) {
      return attempt(share, way, std::exchange(is_first, false));
    });
    if (why) {
      if (!fallback) throw *why;
      fall_back(rest, *fallback);
      break;
    }
    rest = rest.subspan(share.reads.size());
  }
  return std::move(result_);
}

/// The first of `reads`, and as many more as one request can hold.
Batch::Share Batch::next_share(std::span<const size_t> reads, uint64_t max_bytes) const {
  std::set<uint32_t> objects;
  uint64_t message_bytes = message_overhead, payload_bytes = 0;
  size_t count = 0;
  for (; count < std::min(reads.size(), max_batch_reads); ++count) {
    const Read& read = call_.reads[reads[count]];
    const bool is_new = !objects.contains(read.object());
    message_bytes += sizeof(Read) + (is_new ? encoded_size(tied_name(read.object())) : 0);
    payload_bytes += read.length();
    const bool full =
        message_bytes > max_control_bytes || payload_bytes > max_bytes || (is_new && objects.size() == max_objects);
    if (full && count > 0) break;
    objects.insert(read.object());
  }
  return {reads.first(count), {objects.begin(), objects.end()}};
}

/// Asks for the version that an earlier request found, if one did (BAT-10).
ObjectName Batch::tied_name(uint32_t object) const {
  ObjectName name = call_.objects[object];
  if (const ObjectState& state = result_.objects[object]; is_readable(state) && !state.etag.empty())
    name.if_match = state.etag;
  return name;
}

std::optional<ControlAnswer> Batch::attempt(const Share& share, const Way& way, bool may_use_standing) {
  Window window(*way.path, call_.buffer, Direction::get,
                may_use_standing ? standing_.find(call_.buffer, *way.path) : nullptr);
  const Token token = way.token(window.segment(), Direction::get);
  control::ReadBatchT request;
  request.session = token.session;
  request.token = encode_ow1_token(token);
  for (const uint32_t object : share.objects)
    request.objects.push_back(std::make_unique<ObjectName>(tied_name(object)));
  for (const size_t index : share.reads) {
    const Read& read = call_.reads[index];
    const auto place = std::ranges::lower_bound(share.objects, read.object()) - share.objects.begin();
    request.reads.emplace_back(read.offset(), read.at(), read.length(), static_cast<uint32_t>(place));
  }

  window.set_fence(
      [this, &way, sequence = token.sequence] { return ways_.extensions().fence(*way.session, sequence); });
  ControlAnswer answer =
      ways_.extensions().exchange(encode_message(std::move(request)), way.session.get(), call_.deadline);
  const auto* done = answer.body.AsBatchDone();
  if (!done || done->objects.size() != share.objects.size() || done->statuses.size() != share.reads.size())
    return answer;
  window.release();
  record(share, *done);
  return std::nullopt;
}

void Batch::record(const Share& share, const control::BatchDoneT& done) {
  std::map<uint32_t, ReadStatus> spoiled;  // Objects of which this request did not find the earlier version.
  for (size_t i = 0; i < share.objects.size(); ++i) {
    ObjectState& known = result_.objects[share.objects[i]];
    const ObjectState& found = *done.objects[i];
    if (!is_readable(known)) {
      known = found;
    } else if (!same_version(call_.objects[share.objects[i]], known, found)) {
      const bool replaced = is_readable(found) || found.status == 404 || found.status == 412;
      spoiled[share.objects[i]] = replaced ? ReadStatus::changed : ReadStatus::failed;
    }
  }
  for (size_t i = 0; i < share.reads.size(); ++i) {
    const Read& read = call_.reads[share.reads[i]];
    result_.statuses[share.reads[i]] =
        spoiled.contains(read.object()) ? spoiled.at(read.object())
                                        : believe(done.statuses[i], judge(read, result_.objects, call_.buffer.size()));
  }
}

/// One ranged GET for each read, and one to look up each object.
void Batch::fall_back(std::span<const size_t> reads, const Requester& requester) {
  result_.fell_back = true;
  const Fetch fetch = [&](const Request& request) {
    try {
      return requester.fetch(request, call_.deadline);
    } catch (const Failure& failure) {
      if (failure.status == 0) throw;
      return Response{.status = failure.status};
    }
  };
  for (const size_t index : reads) {
    const Read& read = call_.reads[index];
    const ObjectName& name = call_.objects[read.object()];
    ObjectState& state = result_.objects[read.object()];
    if (state.status == 0) state = look_up(fetch, name);
    ReadStatus& status = result_.statuses[index] = judge(read, result_.objects, call_.buffer.size());
    if (status == ReadStatus::ok)
      status = read_version(fetch, name, state, read.offset(), call_.buffer.subspan(read.at(), read.length()));
  }
}

}  // namespace b
