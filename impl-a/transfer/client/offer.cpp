// The client's half of objwire/transfer.hpp.
#include "memory/access.hpp"
#include "objwire/transfer.hpp"
#include "protocol/checksums.hpp"
#include "transfer/client/verdict.hpp"
#include "transfer/peer_headers.hpp"

namespace objwire::transfer {

Result<std::string> compute_checksum(const Buffer& buffer, Checksum kind) {
  if (kind == Checksum::none) return fail(ErrorKind::invalid_argument, "name the kind of checksum to compute");
  TRY(memory::validate(buffer));
  return to_base64(TRY(memory::checksum(buffer, kind, {})));
}

struct Client::Impl {
  Impl(client::Paths paths, bool assume) : endpoint(std::move(paths)), assume_support(assume) {}

  client::Endpoint endpoint;
  const bool assume_support;
};

class Offer::Impl {
 public:
  Impl(std::shared_ptr<Client::Impl> owner, const Buffer& buffer, Direction direction)
      : owner_(std::move(owner)), request_{buffer, direction} {}

  std::optional<Range> asked;
  Headers checksum;
  Headers headers;

  Result<void> open() {
    if (request_.buffer.size == 0 || request_.buffer.size > client::kMaxWindow) {
      return fail(ErrorKind::declined, "one token carries from 1 to {} bytes", client::kMaxWindow);
    }
    int connects = 0;
    auto window = client::Window::open(owner_->endpoint.paths, request_, connects);
    if (!window) return Error{ErrorKind::declined, window.error().message};
    window_ = std::move(*window);
    headers = checksum;
    window_->add_to(headers);
    ++tokens_;
    return {};
  }

  Result<Conclusion> finish(const ResponseHead& response) {
    using Next = client::Verdict::Next;
    if (!window_) return fail(ErrorKind::invalid_argument, "the offer has already ended");
    // Only the body itself could show that a chunked one is empty.
    const bool has_body = find_header(response.headers, "content-length").value_or("0") != "0" ||
                          find_header(response.headers, "transfer-encoding");
    const client::Verdict verdict =
        read_reply(owner_->endpoint, *window_, request_.direction, response, asked, has_body);
    window_.reset();
    headers.clear();
    const std::string reason =
        verdict.reason.empty() ? fmt::format("the server answered with status {}", response.status) : verdict.reason;
    switch (verdict.next) {
      case Next::moved: return conclude(verdict.delivered);
      case Next::in_band: return Conclusion{.outcome = Outcome::read_body, .reason = reason};
      case Next::refused: return Conclusion{.outcome = Outcome::refused, .reason = reason};
      case Next::other_route:
        if (tokens_ < owner_->endpoint.paths.size() && open()) {
          return Conclusion{.outcome = Outcome::send_again, .reason = reason};
        }
        [[fallthrough]];
      default: return Conclusion{.outcome = Outcome::use_http, .reason = reason};
    }
  }

 private:
  // A server may send the start of what was asked for, as a short 206. That is not the whole payload (PLC-7).
  Result<Conclusion> conclude(const protocol::ContentRange& delivered) const {
    const Range wanted = asked.value_or(Range{0, delivered.object_size});
    const std::uint64_t length = std::min(wanted.length, delivered.object_size - delivered.range.offset);
    if (delivered.range != Range{wanted.offset, length}) {
      return Conclusion{.outcome = Outcome::use_http, .reason = "the server sent only part of what was asked for"};
    }
    if (request_.direction == Direction::get) TRY(memory::flush(request_.buffer));
    return Conclusion{Outcome::done, length, delivered.object_size};
  }

  const std::shared_ptr<Client::Impl> owner_;
  const client::WindowRequest request_;
  std::unique_ptr<client::Window> window_;
  std::size_t tokens_ = 0;
};

Offer::Offer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Offer::Offer(Offer&&) noexcept = default;
Offer& Offer::operator=(Offer&&) noexcept = default;
Offer::~Offer() = default;

const Headers& Offer::headers() const { return impl_->headers; }

Result<Conclusion> Offer::finish(int status, const Headers& response_headers) {
  return impl_->finish({status, peer_headers(response_headers)});
}

Result<Client> Client::create(const ClientConfig& config) {
  client::Paths paths = TRY(client::Paths::open(config.rdma));
  return Client(std::make_shared<Impl>(std::move(paths), config.assume_support));
}

Result<Offer> Client::offer_get(const Buffer& to, const std::optional<Range>& range) {
  TRY(memory::validate(to));
  if (range && (range->length == 0 || !fits(range->offset, range->length - 1, UINT64_MAX))) {
    return fail(ErrorKind::invalid_argument, "a range has at least one byte, and ends before 2^64");
  }
  const Buffer window = range ? memory::slice(to, 0, std::min(to.size, range->length)) : to;
  auto offer = std::make_unique<Offer::Impl>(impl_, window, Direction::get);
  offer->asked = range;
  TRY(offer->open());
  return Offer(std::move(offer));
}

Result<Offer> Client::offer_put(const Buffer& from, Checksum checksum) {
  TRY(memory::validate(from));
  if (!impl_->assume_support && !impl_->endpoint.proven) {
    return fail(ErrorKind::declined, "the server has not shown that it knows RDMA tokens");
  }
  auto offer = std::make_unique<Offer::Impl>(impl_, from, Direction::put);
  TRY(offer->open());
  if (checksum != Checksum::none) {
    offer->checksum = {{protocol::header_for(checksum), TRY(compute_checksum(from, checksum))}};
    append_headers(offer->headers, offer->checksum);
  }
  return Offer(std::move(offer));
}

}  // namespace objwire::transfer
