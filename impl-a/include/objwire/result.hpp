// How every objwire call reports failure. The libraries throw nothing but std::bad_alloc and std::system_error.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace objwire {

enum class ErrorKind {
  invalid_argument,  ///< The call itself was wrong.
  s3,                ///< An S3 error: see `status` and `code`.
  declined,          ///< The payload could not go by RDMA, and fallback is forbidden.
  cancelled,
  timed_out,
  network,   ///< The HTTP connection failed.
  rdma,      ///< An RDMA device or operation failed.
  protocol,  ///< The peer broke the protocol, or data was damaged.
  busy,      ///< The resource is in use.
  system,    ///< A local file or other resource failed.
};

/// The causes that a program is likely to act on. Later releases may add more.
enum class ErrorCause {
  other,
  no_such_bucket,
  no_such_key,  ///< Also a missing version, and any 404 to a HEAD, which has no body to say more.
  no_such_upload,
  access_denied,
  not_modified,
  precondition_failed,
  invalid_range,
  invalid_part,
  bucket_exists,
  throttled,    ///< The server asks for fewer requests.
  unavailable,  ///< The server or the connection failed in a way that may pass.
  checksum_mismatch,
  buffer_too_small,
  disk_full,
  queue_expired,
};

struct Error {
  ErrorKind kind = ErrorKind::system;
  std::string message;
  int status = 0;    ///< For ErrorKind::s3, the HTTP status.
  std::string code;  ///< For ErrorKind::s3, a code such as "NoSuchKey". Others have one where a call says so.

  /// What the kind, the status and the code mean together.
  ErrorCause cause() const;
};

/// A value, or the reason why there is none. Taking the one that is absent throws.
template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename From = T>
    requires std::is_convertible_v<From, T>
  Result(From&& value) : state_(std::in_place_index<0>, std::forward<From>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }
  const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }
  void operator*() const {}
  const Error& error() const { return error_.value(); }

 private:
  std::optional<Error> error_;
};

}  // namespace objwire
