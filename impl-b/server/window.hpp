// A client's window, as the server reaches it: admission, and the RDMA operations.
#pragma once

#include "protocol/token.hpp"
#include "server/instance.hpp"

namespace b {

/// The token's address cannot be resolved. That is a failure and not a decline, so that the client tries its other
/// paths (PATH-5).
struct UnreachableClient : S3Error {
  explicit UnreachableClient(const std::string& cause)
      : S3Error(500, "RDMATransferFailed", "The token's address cannot be reached: " + cause + ".") {}
};

/// An ow1 token is running, for a fence, for as long as its window exists.
class RemoteWindow {
 public:
  /// For a valid text token.
  RemoteWindow(Fabric& fabric, Token token) : fabric_(fabric), token_(std::move(token)) {}
  RemoteWindow(const RemoteWindow&) = delete;
  ~RemoteWindow();
  /// Takes the steps of admission in spec/ow1.md, and throws the TypedError of the first that fails.
  static std::unique_ptr<RemoteWindow> admit(Instance& instance, std::string_view value, Direction direction);

  const Token& token() const { return token_; }
  /// Gets ready to transfer. False if the server has no way to the client, and so should decline. Throws
  /// UnreachableClient if the path to the client is dead.
  bool open();
  /// After open(): the staging buffer.
  std::span<char> buffer() const { return lane_->buffer(); }
  /// Moves `length` bytes between `staged_at` in the buffer and `offset` in the window, and returns when every
  /// operation has completed (ORD-1). A failure is never retried or turned into a decline (ORD-4, OWT-9).
  void move(Direction direction, uint64_t offset, uint64_t length, size_t staged_at = 0);
  /// Like move(), for any memory that the token's transport reaches, such as a ring. A fence does not stop it.
  void access(Direction direction, Segment remote, size_t staged_at = 0);

  /// Throws the TypedError `fenced` if a fence has named the token.
  void check_fence() const;
  bool session_ended() const { return session_ && session_->has_ended(); }
  /// Once `gate` is shut, every operation fails without being posted.
  void post_through(verbs::Gate& gate) { gate_ = &gate; }

 private:
  Fabric& fabric_;
  Token token_;
  std::shared_ptr<Session> session_;
  std::shared_ptr<const verbs::Port> port_;
  Fabric::Loan lane_;
  std::optional<verbs::DcDestination> destination_;
  std::shared_ptr<verbs::Initiator> initiator_;
  verbs::Gate* gate_ = nullptr;
  bool failed_ = false;
};

}  // namespace b
