#include "server/window.hpp"

#include "protocol/reply.hpp"

namespace b {
namespace {

uint64_t now_ms() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

TypedError connection_lost() { return {ErrorCode::connection_lost, "The RC connection is not open. Connect again."}; }

}  // namespace

std::unique_ptr<RemoteWindow> RemoteWindow::admit(Instance& instance, std::string_view value, Direction direction) {
  const auto [kind, token] = parse_ow1_token(value);
  if (kind == TokenKind::malformed) throw TypedError(ErrorCode::malformed, "The ow1 token is malformed.");
  if (kind == TokenKind::unsupported || (token.target && !instance.fabric->has_dc())) {
    throw TypedError(ErrorCode::unsupported, "The token's transport is not offered.");
  }
  if (token.direction != direction)
    throw TypedError(ErrorCode::malformed, "The token's direction is not the request's.");
  const auto session = instance.sessions.find(token.session);
  if (!session) throw TypedError(ErrorCode::unknown_session, "The token's session is not open here. Send Hello.");

  auto window = std::make_unique<RemoteWindow>(*instance.fabric, token);
  if (!session->begin(token.sequence)) throw TypedError(ErrorCode::spent, "The token is spent. Send a new one.");
  window->session_ = session;
  if (token.expires_at_ms != 0 && token.expires_at_ms <= now_ms())
    throw TypedError(ErrorCode::expired, "The token has expired.");
  // Step 7 cannot fail: this server takes as many segments as a valid token can have.
  if (!token.target) {
    window->initiator_ = session->connection(token.connection);
    if (!window->initiator_) throw connection_lost();
  }
  return window;
}

RemoteWindow::~RemoteWindow() {
  if (session_) session_->end(token_.sequence, failed_);
}

bool RemoteWindow::open() try {
  port_ = fabric_.device().port();
  if (token_.target) {
    // Before the lane, so that a slow look-up holds nothing that another client needs.
    destination_ = {fabric_.handles().find(port_, token_.target->port), token_.target->number};
    if (!destination_->handle) return false;
  } else if (!port_->active) {
    return false;
  }
  lane_ = fabric_.borrow();
  if (token_.target) {
    if (lane_->dc_port != port_ || !lane_->dc->is_open()) {
      lane_->dc = std::make_shared<verbs::Initiator>(fabric_.completions(), *port_);
      lane_->dc_port = port_;
    }
    initiator_ = lane_->dc;
  }
  return true;
} catch (const verbs::Unreachable& error) {
  throw UnreachableClient(error.what());
} catch (const verbs::Error&) {
  return false;
}

void RemoteWindow::check_fence() const {
  if (session_ && session_->fenced(token_.sequence))
    throw TypedError(ErrorCode::fenced, "A fence stopped the transfer.");
}

void RemoteWindow::move(Direction direction, uint64_t offset, uint64_t length, size_t staged_at) {
  for (uint64_t done = 0; done < length;) {
    check_fence();
    const Segment remote = token_.locate(offset + done, length - done);
    access(direction, remote, staged_at + done);
    done += remote.length;
  }
}

void RemoteWindow::access(Direction direction, Segment remote, size_t staged_at) try {
  for (uint64_t done = 0; done < remote.length;) {
    const Segment part{remote.address + done, std::min<uint64_t>(remote.length - done, port_->max_message),
                       remote.rkey};
    if (!initiator_->run({direction, buffer().data() + staged_at + done, lane_->region.local_key(), part,
                          destination_ ? &*destination_ : nullptr, gate_})) {
      throw connection_lost();
    }
    done += part.length;
  }
} catch (const verbs::TransferError& error) {
  failed_ = true;
  if (!token_.target) throw TypedError(ErrorCode::connection_lost, error.what());
  fabric_.handles().forget(token_.target->port);
  throw S3Error(500, "RDMATransferFailed", error.what());
}

}  // namespace b
