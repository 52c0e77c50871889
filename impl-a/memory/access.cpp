#include "memory/access.hpp"

#include <algorithm>

#include "memory/pages.hpp"

namespace objwire::memory {
namespace {

constexpr std::uint64_t kPiece = kMiB;

Result<Pages> staging_for(const Buffer& buffer) {
  return Pages::allocate(buffer.kind ? std::min(buffer.size, kPiece) : 0);
}

}  // namespace

Result<void> validate(const Buffer& buffer) {
  if (buffer.size > 0 && !buffer.data) return fail(ErrorKind::invalid_argument, "the buffer is null");
  if (!fits(address_of(buffer), buffer.size, UINT64_MAX) || buffer.size > INT64_MAX) {
    return fail(ErrorKind::invalid_argument, "a buffer of {} bytes runs past the end of memory", buffer.size);
  }
  return buffer.kind && buffer.size > 0 ? buffer.kind->prepare(buffer.data, buffer.size) : Result<void>();
}

bool contains(const Buffer& outer, const Buffer& inner) {
  return outer.kind == inner.kind && address_of(inner) >= address_of(outer) &&
         fits(address_of(inner) - address_of(outer), inner.size, outer.size);
}

Result<void> read(const Buffer& buffer, const std::function<Result<void>(Bytes)>& visit) {
  const Pages staging = TRY(staging_for(buffer));
  for (std::uint64_t done = 0; done < buffer.size; done += kPiece) {
    const MutableBytes piece(static_cast<std::byte*>(buffer.data) + done, std::min(kPiece, buffer.size - done));
    const MutableBytes host = buffer.kind ? staging.bytes().first(piece.size()) : piece;
    if (buffer.kind) TRY(buffer.kind->copy_to_host(piece.data(), host));
    TRY(visit(host));
  }
  return {};
}

Result<std::string> checksum(const Buffer& buffer, Checksum kind, const Deadline& deadline) {
  Digest digest(kind);
  TRY(read(buffer, [&](Bytes bytes) {
    digest.update(bytes);
    return deadline.check();
  }));
  return digest.finish();
}

Result<std::uint64_t> fill(const Buffer& buffer, const std::function<Result<std::size_t>(MutableBytes)>& produce) {
  const Pages staging = TRY(staging_for(buffer));
  std::uint64_t done = 0;
  while (done < buffer.size) {
    const MutableBytes piece(static_cast<std::byte*>(buffer.data) + done, std::min(kPiece, buffer.size - done));
    const MutableBytes host = buffer.kind ? staging.bytes().first(piece.size()) : piece;
    const std::size_t count = TRY(produce(host));
    if (count == 0) break;
    if (buffer.kind) TRY(buffer.kind->copy_from_host(host.first(count), piece.data()));
    done += count;
  }
  return done;
}

}  // namespace objwire::memory
