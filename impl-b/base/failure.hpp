// How things go wrong, and how long to wait before they do.
#pragma once

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>

namespace b {

/// Ends a call, or one HTTP exchange of it.
struct Failure : std::runtime_error {
  /// `lost` is a fault of the connection, and `transient` an S3 error that is worth another attempt.
  enum class Kind { failed, lost, transient, cancelled, timed_out, declined };
  Failure(Kind how, const std::string& message, int http_status = 0)
      : runtime_error(message), kind(how), status(http_status) {}
  explicit Failure(const std::string& message) : Failure(Kind::failed, message) {}

  Kind kind;
  int status;  ///< That of the S3 error behind it, or 0.
};

/// Ends a request at the server, which sends it as an S3 error.
struct S3Error : std::runtime_error {
  S3Error(int http_status, std::string s3_code, const std::string& message)
      : runtime_error(message), status(http_status), code(std::move(s3_code)) {}

  int status;
  std::string code;
};

using Clock = std::chrono::steady_clock;

/// When to give up: at a time, or as soon as another thread raises a flag.
struct Deadline {
  Clock::time_point at = Clock::time_point::max();
  const std::atomic<bool>* cancelled = nullptr;

  /// The longest that a waiter sleeps between two calls of check().
  static constexpr std::chrono::milliseconds tick{50};

  static Deadline after(Clock::duration wait) { return {Clock::now() + wait}; }
  void check() const {
    if (cancelled && *cancelled) throw Failure(Failure::Kind::cancelled, "the call was cancelled");
    if (Clock::now() >= at) throw Failure(Failure::Kind::timed_out, "the server did not finish in time");
  }
};

}  // namespace b
