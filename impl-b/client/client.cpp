#include "client/client.hpp"

#include <fmt/core.h>

#include "client/multipart.hpp"
#include "client/verifier.hpp"
#include "protocol/range.hpp"
#include "protocol/s3.hpp"

namespace b {
namespace {

/// Which bytes of the object a GET delivered.
ContentRange place_of(const Moved& moved) {
  if (moved.status != 206) return {.size = moved.bytes};
  return ContentRange::parse(moved.headers.get("content-range").value()).value();  // The mover has checked it.
}

void check_names(const Call& call) {
  if (call.bucket.empty() || call.bucket.find('/') != call.bucket.npos || call.key.empty())
    throw Failure("a call needs a bucket and a key");
}

void check_names(const std::vector<ObjectName>& objects) {
  for (const ObjectName& name : objects) {
    if (!is_object_name(name.bucket, name.key, name.version_id, name.if_match))
      throw Failure("an object needs a bucket of 1 to 255 bytes and a key, and its other texts have at most 1,024");
  }
}

/// A HEAD of the object. None if the server refuses it, and then the GET will tell what is wrong.
std::optional<Response> try_head(const Requester& requester, const Call& call, bool with_checksum) try {
  Request request = call.request("HEAD");
  if (with_checksum) request.headers.set(checksum_mode_header, "ENABLED");
  Response response = requester.fetch(request, call.deadline);
  response.body->at_end();  // Lets the connection be used again.
  return response;
} catch (const Failure& failure) {
  if (failure.status == 0 || is_retryable(failure)) throw;
  return std::nullopt;
}

/// The start of `buffer`: no more than an object of `size` bytes needs, and no more than can be registered.
std::span<char> room_for(uint64_t size, std::span<char> buffer, const Paths& paths) {
  constexpr uint64_t least = 64 << 10;
  const auto needed = buffer.first(std::min(buffer.size(), std::max(size, least)));
  return needed.first(registration_limit(paths, needed, least).value_or(needed.size()));
}

}  // namespace

Client::Client(ClientOptions options, const Paths& paths)
    : options_(std::move(options)),
      requester_(options_),
      ways_(options_, paths, requester_),
      mover_(options_, requester_, ways_, standing_) {
  if (options_.part_size == 0) throw Failure("the part size is 0");
}

void Client::register_buffer(std::span<char> memory) {
  if (ways_.empty()) throw Failure("there is no RDMA device");
  standing_.add(memory, ways_.path());
}

BatchResult Client::read_batch(const BatchCall& call) {
  check_names(call.objects);
  return Batch(call, ways_, standing_).run(options_.fallback ? &requester_ : nullptr);
}

std::unique_ptr<ClientQueue> Client::open_queue(const QueueCall& call) {
  check_names(call.objects);
  return ClientQueue::open(call, ways_);
}

Fetched Client::get(const Call& call, const Selection& selection, std::span<char> buffer) {
  check_names(call);
  Request request = call.request("GET");
  if (selection.version_id) request.query["versionId"] = *selection.version_id;
  if (selection.part_number != 0) {
    if (selection.range) throw Failure("a GET has a range or a part number, not both");
    request.query["partNumber"] = std::to_string(selection.part_number);
    return get_part(call, std::move(request), buffer);
  }
  auto [first, wanted] = selection.range.value_or(Selection::Span{0, UINT64_MAX});
  if (wanted == 0) return {};
  if (wanted - 1 > UINT64_MAX - first) throw Failure("the range ends past 2^64 - 1");  // SIZE-2

  const uint64_t piece = mover_.piece_size(call.deadline);
  const bool split = std::min(wanted, buffer.size()) > piece;
  if (selection.verify) request.headers.set(checksum_mode_header, "ENABLED");
  Fetched fetched;
  std::optional<Headers> of_whole;
  for (uint64_t done = 0; done < wanted; done = fetched.tally.bytes()) {
    const uint64_t length = split ? std::min(piece, wanted - done) : wanted - done;
    if (selection.range || split || done > 0)
      request.headers.set("Range", fmt::format("bytes={}-{}", first + done, first + done + length - 1));
    const auto room = buffer.subspan(done, std::min(length, buffer.size() - done));
    Moved moved;
    try {
      moved = mover_.move({request, room, call.deadline});
    } catch (const Failure& failure) {
      if (failure.status != 416 || selection.range || !split || done > 0) throw;
      request.headers.remove("range");  // The range was ours, and the object is empty.
      moved = mover_.move({request, room, call.deadline});
    }

    const ContentRange place = place_of(moved);
    const std::string etag = moved.headers.get("etag").value_or("");
    if (place.first != first + done) throw Failure("the server sent other bytes than those asked for");
    if (done > 0 && (etag.empty() || etag != fetched.etag || place.size != fetched.object_size)) {
      throw Failure("the object changed between two ranges");
    }
    wanted = std::min(wanted, place.size - first);
    if (wanted > buffer.size()) throw Failure(fmt::format("{} bytes do not fit a buffer of {}", wanted, buffer.size()));
    fetched.tally.add(moved);
    fetched.object_size = place.size;
    fetched.etag = etag;
    if (done == 0) fetched.version_id = version_of(moved.headers);
    if (!request.headers.has("range")) of_whole = std::move(moved.headers);
    request.headers.set("If-Match", etag);  // SIZE-3
  }
  if (selection.verify && fetched.tally.bytes() == fetched.object_size) {
    request.headers = call.headers;
    Verifier verifier(requester_, {request, fetched.etag, fetched.object_size, of_whole}, call.deadline);
    verifier.update({buffer.data(), fetched.object_size});
    verifier.finish();
  }
  return fetched;
}

Tally Client::download(Call call, bool verify, std::span<char> buffer,
                       const std::function<void(std::string_view)>& write) {
  if (buffer.empty()) throw Failure("a download needs a buffer");
  check_names(call);
  const auto head = try_head(requester_, call, verify);
  const uint64_t expected_size = head && head->length ? *head->length : UINT64_MAX;
  auto room = room_for(expected_size, buffer, ways_.paths());
  const auto get_piece = [&](uint64_t offset) {
    try {
      return get(call, {.range = {{offset, room.size()}}}, room);
    } catch (const Failure& failure) {
      if (failure.status != 416 || offset > 0) throw;
      return get(call, {}, room);  // An empty object has no ranges.
    }
  };
  Fetched piece = get_piece(0);
  std::optional<Verifier> verifier;
  for (Retry retry = requester_.retry(call.deadline); verify && !verifier;) {
    Verifier::Subject subject{call.request("GET"), piece.etag, piece.object_size};
    if (head && head->headers.get("etag") == piece.etag) subject.headers = head->headers;
    try {
      verifier.emplace(requester_, subject, call.deadline);
    } catch (const Failure& failure) {
      if (failure.status != 412 || !retry.again()) throw;
      piece = get_piece(0);  // The object has been replaced, and nothing of the old one has been written.
    }
  }

  const Fetched first = piece;
  if (first.object_size > expected_size) room = room_for(first.object_size, buffer, ways_.paths());
  call.headers.set("If-Match", first.etag);  // SIZE-3
  for (Tally tally;;) {
    const std::string_view bytes(buffer.data(), piece.tally.bytes());
    tally = {tally.rdma + piece.tally.rdma, tally.http + piece.tally.http};
    const bool last = tally.bytes() >= first.object_size;
    if (verifier) verifier->update(bytes);
    if (verifier && last) verifier->finish();
    write(bytes);
    if (last) return tally;
    piece = get_piece(tally.bytes());
    if (first.etag.empty() || piece.etag != first.etag || piece.object_size != first.object_size)
      throw Failure("the object changed while it was read");
  }
}

Fetched Client::get_part(const Call& call, Request request, std::span<char> buffer) {
  const Moved moved =
      mover_.move({request, buffer.first(std::min<uint64_t>(buffer.size(), UINT32_MAX)), call.deadline});
  const ContentRange place = place_of(moved);
  if (moved.by_rdma && place.first + moved.bytes < place.size) {
    // Nothing in a short 206 tells it from a whole part, so ask how long the part is (PLC-7).
    request.method = "HEAD";
    const Response head = requester_.fetch(request, call.deadline);
    if (head.headers.get("etag") != moved.headers.get("etag")) throw Failure("the object changed while it was read");
    if (head.length != moved.bytes) throw Failure("the server sent only the start of the part");
  }
  Fetched fetched{.object_size = place.size,
                  .etag = moved.headers.get("etag").value_or(""),
                  .version_id = version_of(moved.headers)};
  fetched.tally.add(moved);
  return fetched;
}

Stored Client::put(const Call& call, std::optional<uint64_t> size, const PayloadReader& reader,
                   std::string_view checksum) {
  check_names(call);
  const uint64_t piece = mover_.piece_size(call.deadline), end = size.value_or(UINT64_MAX);
  if (size > piece && (end - 1) / piece >= max_parts)
    throw Failure(fmt::format("{} bytes need more than {} parts of {}", end, max_parts, piece));
  std::span<char> payload = reader(0, std::min(piece, end));
  if (payload.size() < piece || payload.size() == end) {
    Job job{call.request("PUT"), payload, call.deadline};
    add_checksum(job, checksum);
    const Moved moved = mover_.move(job);
    Tally tally;
    tally.add(moved);
    return {tally, moved.headers.get("etag").value_or(""), version_of(moved.headers)};
  }
  MultipartWriter upload(requester_, mover_, call, checksum);
  for (uint64_t done = 0; !payload.empty();) {
    upload.add_part(payload);
    done += payload.size();
    payload = payload.size() < piece || done == end ? std::span<char>() : reader(done, std::min(piece, end - done));
  }
  return upload.complete();
}

}  // namespace b
