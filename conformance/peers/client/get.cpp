#include <fmt/core.h>

#include "peers/client/client.hpp"
#include "wire/text.hpp"

namespace objwire::peers {
namespace {

trace::Request request_of(const Call& call) {
  return {"GET", wire::make_target(call.bucket, call.key, call.query), call.headers};
}

std::uint64_t length_of(const Delivery& delivery) { return delivery.moved.value_or(delivery.response.body.size()); }

// Which bytes of the object came.
wire::ContentRange extent_of(const Delivery& delivery) {
  if (delivery.response.status != 206) return {{0, length_of(delivery)}, length_of(delivery)};
  const auto range = wire::parse_content_range(delivery.response.headers.get("content-range").value_or(""));
  if (!range || range->span.length != length_of(delivery)) throw Failure{"the Content-Range contradicts the body"};
  return *range;
}

void require_room(const Call& call, std::uint64_t length) {
  if (length <= call.buffer.size()) return;
  throw Failure{fmt::format("{} bytes do not fit the buffer of {}", length, call.buffer.size())};
}

}  // namespace

std::uint64_t Client::get(Call& call) {
  const bool split = call.buffer.size() > piece_size(call.buffer.size());
  if (call.query.contains("partNumber")) return get_part(call);
  if (call.range) {
    if (call.range->length == 0) return 0;
    if (call.range->length - 1 > UINT64_MAX - call.range->offset) throw Failure{"the range ends past 2^64 - 1"};
  }
  if (policy_.heads_first && !call.range) {
    trace::Request head = request_of(call);
    head.method = "HEAD";
    const auto length = endpoint_.send_plain(call, head).headers.get("content-length");
    require_room(call, wire::parse_decimal(length.value_or("")).value_or(0));
  }
  const bool adds_range = !call.range && !call.buffer.empty() && (split || policy_.always_ranged);
  try {
    return get_ranges(call, call.range || adds_range);
  } catch (const Failure& failure) {
    // An empty object has no ranges.
    if (!adds_range || failure.status != 416) throw;
    return get_ranges(call, false);
  }
}

std::uint64_t Client::get_part(Call& call) {
  trace::Request request = request_of(call);
  const Delivery delivery =
      transfer(call, request, call.buffer.first(std::min<std::uint64_t>(call.buffer.size(), UINT32_MAX)));
  const wire::ContentRange got = extent_of(delivery);
  require_room(call, got.span.length);
  if (!delivery.moved) delivery.response.body.copy_to(call.buffer.data());
  if (delivery.moved && got.span.end() < got.total) {
    // Only the part's length tells a short 206 from a whole part.
    request.method = "HEAD";
    const auto length = endpoint_.send_plain(call, request).headers.get("content-length");
    if (wire::parse_decimal(length.value_or("")) != got.span.length) throw Failure{"only some of the part arrived"};
  }
  return got.span.length;
}

std::uint64_t Client::get_ranges(Call& call, bool ranged) {
  const std::uint64_t piece = piece_size(call.buffer.size());
  const std::uint64_t start = call.range ? call.range->offset : 0;
  std::uint64_t wanted = call.range ? call.range->length : UINT64_MAX;
  trace::Request request = request_of(call);
  std::optional<std::string> etag;
  for (std::uint64_t done = 0;; ranged = true) {
    const std::uint64_t length = std::min(piece, wanted - done);
    const std::span<char> room = call.buffer.subspan(done);
    if (ranged) request.headers.set("Range", fmt::format("bytes={}-{}", start + done, start + done + length - 1));
    const Delivery delivery = transfer(call, request, room.first(std::min(room.size(), std::max(length, {1}))));
    const wire::ContentRange got = extent_of(delivery);
    if (done > 0 && delivery.response.headers.get("etag") != etag)
      throw Failure{"the object changed", adapter::Outcome::failed, 412};
    // A server may ignore a Range and send the whole object.
    const bool whole = !delivery.moved && delivery.response.status != 206;
    if (whole ? start > got.total : got.span.offset != start + done) throw Failure{"the server sent another range"};
    wanted = std::min(wanted, got.total - start);
    require_room(call, wanted);
    if (whole) {
      delivery.response.body.slice(start, wanted).copy_to(call.buffer.data());
      return wanted;
    }
    if (done > wanted || got.span.length > wanted - done) throw Failure{"the server sent more than the range"};
    if (!delivery.moved) delivery.response.body.copy_to(room.data());
    done += got.span.length;
    if (done == wanted) return done;
    etag = delivery.response.headers.get("etag");
    if (!etag) throw Failure{"no ETag ties the next range to this version"};
    request.headers.set("If-Match", *etag);
  }
}

}  // namespace objwire::peers
