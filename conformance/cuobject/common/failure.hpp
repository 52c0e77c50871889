// How a call fails inside the libraries. The API's members catch this, log it, and return the documented value.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace objwire::cuobject {

struct Failure : std::runtime_error {
  Failure(const std::string& message, int error_number) : std::runtime_error(message), code(error_number) {}
  int code;  // A positive errno.
};

inline void require(bool condition, const char* otherwise, int code = EIO) {
  if (!condition) throw Failure(otherwise, code);
}

/// For a verb that returns 0 or an errno.
inline void check(int result, const char* verb) {
  if (result != 0) throw Failure(std::string(verb) + " failed: " + std::generic_category().message(result), EIO);
}

/// For a verb that returns an object, or null with errno set.
template <class Object>
Object* created(Object* object, const char* verb) {
  if (object == nullptr) check(errno != 0 ? errno : EIO, verb);
  return object;
}

}  // namespace objwire::cuobject
