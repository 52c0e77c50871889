// The server's half of objwire/transfer.hpp.
#include "objwire/transfer.hpp"
#include "protocol/range.hpp"
#include "protocol/xml.hpp"
#include "transfer/peer_headers.hpp"
#include "transfer/server/transfer.hpp"

namespace objwire::transfer {
namespace {

using server::Transfer;

// Whatever the program's own code reports in the middle of a transfer, the client must hear that it failed (ORD-3).
template <typename Call>
Result<void> guarded(const Call& call) try {
  const Result<void> done = call();
  return done ? done : Error{ErrorKind::system, describe(done.error())};
} catch (const std::exception& exception) {
  return Error{ErrorKind::system, exception.what()};
}

class SelectionReader final : public ObjectReader {
 public:
  explicit SelectionReader(const Selection& selection) : selection_(selection), info_{.size = selection.object_size} {}

  const ObjectInfo& info() const override { return info_; }
  Result<void> read(std::uint64_t offset, MutableBytes to) override {
    return guarded([&] { return selection_.read(offset, to); });
  }

 private:
  const Selection& selection_;
  const ObjectInfo info_;
};

Answer answer_for(const Error& cause, const Headers& request) {
  const Error error = cause.kind == ErrorKind::s3 ? cause : s3_error(500, "InternalError", "The server failed.");
  Answer answer{Answer::Kind::error,
                error.status,
                {{"content-type", "application/xml"}},
                protocol::error_document(error),
                describe(cause)};
  server::add_error_headers(error, request, answer.headers);
  return answer;
}

}  // namespace

struct Server::Impl : server::Engine {
  using Engine::Engine;
};

Result<Server> Server::create(const ServerConfig& config) {
  auto fabric = TRY(server::Fabric::open(config.rdma, config.staging_memory));
  const Extensions none{false, false, false, false, false, false};
  return Server(std::make_unique<Impl>(std::move(fabric), none, 0, nullptr));
}

Server::Server(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Server::Server(Server&&) noexcept = default;
Server& Server::operator=(Server&&) noexcept = default;
Server::~Server() = default;

std::optional<TokenInfo> Server::inspect(const Headers& request) {
  const auto token =
      protocol::parse_text_token(find_header(peer_headers(request), protocol::kTokenHeader).value_or(""));
  if (!token) return std::nullopt;
  const std::optional<Gid>& gid = std::get<DcAddress>(token->route).port.gid;
  return TokenInfo{token->size(), gid ? gid->to_string() : ""};
}

Answer Server::get(const Headers& request, const Selection& selection) {
  const Headers headers = peer_headers(request);
  const Range range = selection.range.value_or(Range{0, selection.object_size});
  if (!selection.read || !fits(range.offset, range.length, selection.object_size)) {
    return answer_for(fail(ErrorKind::invalid_argument, "the selection needs a reader, and a range within the object"),
                      headers);
  }
  Answer answer{Answer::Kind::rdma, selection.range && range.length > 0 ? 206 : 200};
  const auto transfer = Transfer::admit(*impl_, {}, headers, Direction::get, answer.headers);
  if (transfer && !*transfer) return {.kind = Answer::Kind::http, .reason = "the request has no token"};
  SelectionReader reader(selection);
  const auto sent = transfer ? (*transfer)->send({}, reader, range, answer.status) : transfer.error();
  if (!sent && server::goes_in_band(sent.error())) {
    return {.kind = Answer::Kind::http, .headers = {{protocol::kReplyHeader, "501"}}, .reason = describe(sent.error())};
  }
  if (!sent) return answer_for(sent.error(), headers);
  if (answer.status == 206) {
    answer.headers.emplace_back("content-range", protocol::ContentRange{range, selection.object_size}.to_string());
  }
  return answer;
}

Answer Server::put(const Headers& request, const std::function<Result<void>(Bytes)>& write) {
  const Headers headers = peer_headers(request);
  Answer answer{Answer::Kind::rdma, 200};
  const auto transfer = Transfer::admit(*impl_, {}, headers, Direction::put, answer.headers);
  if (!transfer) return answer_for(transfer.error(), headers);
  if (!*transfer) return {.kind = Answer::Kind::http, .reason = "the request has no token"};
  const bool has_body =
      find_header(headers, "content-length").value_or("0") != "0" || find_header(headers, "transfer-encoding");
  protocol::PayloadCheck check;
  const auto take = [&](Bytes piece) { return guarded([&] { return write(piece); }); };
  const auto received = (*transfer)->receive(headers, has_body, check, take);
  const auto digests = received ? check.finish() : received.error();
  if (!digests) return answer_for(digests.error(), headers);
  for (const auto& [kind, raw] : *digests) {
    if (kind != Checksum::md5) answer.headers.emplace_back(protocol::header_for(kind), to_base64(raw));
  }
  return answer;
}

}  // namespace objwire::transfer
