#include "transfer/server/transfer.hpp"

namespace objwire::server {
namespace {

using protocol::Code;

// Below this, copying is cheaper than registering.
constexpr std::uint64_t kLeastLoan = kMiB;
constexpr std::uint64_t kUsualLoan = 4 * kMiB;
// A large payload goes in larger pieces: at 400 Gb/s, 4 MiB leave sooner than a sleeping thread can post the next.
constexpr std::uint64_t kMostLoan = 32 * kMiB;

// Walks the window from its start (OWT-2).
class Cursor {
 public:
  explicit Cursor(const std::vector<Segment>& segments) : segment_(segments.begin()) {}

  /// How far one operation can go. The window has bytes left.
  std::uint64_t reach() const { return segment_->length - offset_; }
  Segment take(std::uint64_t length) {
    const Segment piece{segment_->address + offset_, length, segment_->rkey};
    offset_ += length;
    if (reach() == 0) std::tie(segment_, offset_) = std::pair(segment_ + 1, 0);
    return piece;
  }

 private:
  std::vector<Segment>::const_iterator segment_;
  std::uint64_t offset_ = 0;
};

}  // namespace

Result<std::unique_ptr<Transfer>> Transfer::admit(Engine& engine, const Requester& requester, const Headers& request,
                                                  Direction direction, Headers& reply) {
  const auto value = find_header(request, protocol::kTokenHeader);
  if (!value) return nullptr;
  const bool ow1 = protocol::is_ow1(*value) && engine.extensions.token;
  protocol::Token token = TRY(ow1 ? protocol::parse_ow1_token(*value) : protocol::parse_text_token(*value));
  auto access = TRY(Access::admit(engine, requester, std::move(token), direction, reply));
  return std::make_unique<Transfer>(engine, std::move(access), reply);
}

Result<void> Transfer::acquire(std::uint64_t size) {
  if (std::holds_alternative<DcAddress>(token().route) && !engine_.fabric->has_dc()) {
    return protocol::decline("This server has no DC device.");
  }
  if (size > token().size()) return s3_error(501, "RDMAWindowTooSmall", "The window is smaller than the payload.");
  return size == 0 ? Result<void>() : access_->acquire(Access::For::object_request);
}

Result<void> Transfer::post(Slot& slot, Direction direction, const Segment& remote) {
  TRY(access_->check());
  const std::uint32_t key = slot.loan ? slot.loan->region.key() : access_->staging_key();
  accessed_ = direction;
  slot.ticket = TRY(access_->post({direction, slot.bytes, key, remote.address, remote.rkey}));
  return {};
}

Error Transfer::storage_error(const Error& error) const {
  if (error.kind != ErrorKind::s3 || !accessed_) return error;
  const Error internal{ErrorKind::system, "the storage failed during a transfer: " + describe(error)};
  if (error.code.starts_with("RDMA")) return internal;
  if (accessed_ == Direction::get) return error.status >= 500 && error.status != 501 ? error : internal;
  if (error.status == 403 || error.status == 404) return s3_error(409, "OperationAborted", "{}", describe(error));
  return error.status >= 400 && error.status != 501 ? error : internal;
}

Result<void> Transfer::complete(Slot& slot) {
  auto done = access_->wait(std::exchange(slot.ticket, 0));
  slot.loan.reset();
  return done;
}

Result<void> Transfer::write_all(const ObjectName& name, ObjectReader& reader, Range range) {
  Cursor window(token().segments);
  bool lending = true;
  const std::uint64_t most = std::clamp(range.length / 16 / kUsualLoan * kUsualLoan, kUsualLoan, kMostLoan);
  for (std::size_t turn = 0; range.length > 0; turn = (turn + 1) % slots_.size()) {
    Slot& slot = slots_[turn];
    TRY(complete(slot));
    const std::uint64_t reach = std::min(range.length, window.reach());
    if (lending && reach >= kLeastLoan) {
      const Range wanted{range.offset, std::min(reach, most)};
      slot.loan = engine_.loans.borrow(access_->device(), name, reader, wanted);
      lending = slot.loan != nullptr;
    }
    if (slot.loan) {
      const Bytes lent = slot.loan->loan.bytes.subspan(range.offset - slot.loan->range.offset);
      slot.bytes = lent.first(std::min<std::uint64_t>(lent.size(), reach));
    } else {
      const MutableBytes staged = access_->staging().slot(turn).first(std::min(reach, Staging::kSlotSize));
      if (const auto read = reader.read(range.offset, staged); !read) return storage_error(read.error());
      slot.bytes = staged;
    }
    TRY(post(slot, Direction::get, window.take(slot.bytes.size())));
    range = {range.offset + slot.bytes.size(), range.length - slot.bytes.size()};
  }
  return {};
}

Result<void> Transfer::read_all(const protocol::ByteSink& sink) {
  Cursor window(token().segments);
  std::uint64_t unposted = token().size();
  for (std::size_t turn = 0; unposted > 0 || slots_[0].ticket != 0 || slots_[1].ticket != 0; turn ^= 1) {
    Slot& slot = slots_[turn];
    if (slot.ticket != 0) {
      TRY(complete(slot));
      if (const auto taken = sink(slot.bytes); !taken) return storage_error(taken.error());
    }
    if (unposted == 0) continue;
    slot.bytes = access_->staging().slot(turn).first(std::min(window.reach(), Staging::kSlotSize));
    TRY(post(slot, Direction::put, window.take(slot.bytes.size())));
    unposted -= slot.bytes.size();
  }
  return {};
}

Result<void> Transfer::conclude(Result<void> moved, std::uint64_t size, int status) {
  // A failed operation outranks any other error: the client has to learn that its window is in doubt.
  TRY(access_->settle());
  slots_ = {};
  if (!moved) return moved;
  set_header(reply_, protocol::kReplyHeader, std::to_string(status));
  set_header(reply_, protocol::kCountHeader, std::to_string(size));
  return {};
}

Result<void> Transfer::send(const ObjectName& name, ObjectReader& reader, Range range, int status) {
  const auto ready = acquire(range.length);
  return conclude(ready ? write_all(name, reader, range) : ready, range.length, status);
}

Result<void> Transfer::receive(Headers request, bool has_body, protocol::PayloadCheck& check,
                               const protocol::ByteSink& sink) {
  // With an ow1 token, Content-MD5 is the guard, and the token holds the real one (OWT-11, OWT-12).
  if (const auto& ticket = token().ticket) {
    std::erase(request, Headers::value_type("content-md5", protocol::kGuard));
    if (!ticket->content_md5.empty()) TRY(check.claim(Checksum::md5, ticket->content_md5));
  }
  TRY(check.claim_all(request));
  if (has_body) return protocol::decline("A PUT with a token has no body.");
  const std::string hash = find_header(request, protocol::kPayloadHashHeader).value_or(protocol::kUnsignedPayload);
  if (hash != protocol::kUnsignedPayload && hash != sha256_hex("")) {
    return s3_error(400, "XAmzContentSHA256Mismatch", "With a token, sign UNSIGNED-PAYLOAD or the empty body.");
  }
  if (token().size() > kLimits.max_transfer_bytes) {
    return protocol::typed_error(Code::over_limit, "The payload is larger than one request may be.");
  }
  const auto take = [&](Bytes bytes) {
    check.update(bytes);
    return sink(bytes);
  };
  const auto ready = acquire(token().size());
  return conclude(ready ? read_all(take) : ready, token().size(), 200);
}

bool goes_in_band(const Error& error) { return protocol::is_decline(error) && protocol::code_of(error) == Code::other; }

void add_error_headers(const Error& error, const Headers& request, Headers& reply) {
  if (protocol::is_decline(error)) set_header(reply, protocol::kReplyHeader, "501");
  const Code code = protocol::code_of(error);
  if (code != Code::other && protocol::is_ow1(find_header(request, protocol::kTokenHeader).value_or(""))) {
    set_header(reply, protocol::kErrorHeader, std::string(protocol::name_of(code)));
  }
}

}  // namespace objwire::server
