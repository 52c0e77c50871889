// Making and passing on errors.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <tuple>

#include "objwire/result.hpp"

/// The value of a Result. If it holds an error, the enclosing function returns that instead.
#define TRY(...) OBJWIRE_TRY_NAMED(OBJWIRE_JOIN(tried_, __COUNTER__), __VA_ARGS__)
#define OBJWIRE_JOIN(a, b) OBJWIRE_PASTE(a, b)
#define OBJWIRE_PASTE(a, b) a##b
#define OBJWIRE_TRY_NAMED(name, ...) \
  __extension__({                    \
    auto name = (__VA_ARGS__);       \
    if (!name) return name.error();  \
    *std::move(name);                \
  })

namespace objwire {

/// The codes of errors that arise locally.
inline constexpr const char* kBufferTooSmall = "BufferTooSmall";
inline constexpr const char* kChecksumMismatch = "ChecksumMismatch";
inline constexpr const char* kDiskFull = "InsufficientStorage";
inline constexpr const char* kQueueExpired = "QueueExpired";

template <typename... Args>
Error fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  return {kind, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error s3_error(int status, const char* code, fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::s3, fmt::format(format, std::forward<Args>(args)...), status, code};
}

/// "`action`: reason", from an errno value.
Error os_error(ErrorKind kind, std::string_view action, int number);

/// One line for a person, with the S3 status and code if there are any.
std::string describe(const Error& error);

}  // namespace objwire
