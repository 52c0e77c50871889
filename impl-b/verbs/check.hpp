// Turns the error conventions of libibverbs into one. Private to this layer.
#pragma once

#include <fmt/core.h>
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <bit>
#include <cerrno>
#include <system_error>

#include "verbs/device.hpp"

namespace b::verbs {

[[noreturn]] inline void fail(const char* verb, int error) {
  throw Error(fmt::format("{}: {}", verb, std::generic_category().message(error)));
}

inline void check(int result, const char* verb) {
  if (result != 0) fail(verb, result > 0 ? result : errno);
}

/// For a verb that looks up the peer's address. Any error but a shortage means that the peer cannot be reached.
[[noreturn]] inline void fail_look_up(const char* verb, int error) {
  if (error == ENOMEM) fail(verb, error);
  throw Unreachable(fmt::format("{}: {}", verb, std::generic_category().message(error)));
}

template <typename T>
Owner<T> own(T* object, int (*destroy)(T*), const char* verb) {
  if (!object) fail(verb, errno);
  return {object, destroy};
}

inline ibv_mtu mtu_code(uint16_t bytes) { return static_cast<ibv_mtu>(std::countr_zero(bytes) - 7); }

}  // namespace b::verbs
