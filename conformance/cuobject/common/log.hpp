// The log behind setupTelemetry and setTelemFlags. Each library has its own stream and flags.
#pragma once

#include <iosfwd>
#include <new>
#include <string_view>

#include "common/failure.hpp"
#include "objwire_cuobject.h"

namespace objwire::cuobject {

class Log {
 public:
  /// Keeps the stream that is set at this moment.
  explicit Log(const char* library);

  /// Null means the standard error stream.
  static void set_stream(std::ostream* stream);
  static void set_flags(unsigned flags);
  static bool wants(unsigned flag);

  void write(unsigned flag, std::string_view call, std::string_view message) const;

  /// Runs `body`. Returns 0, or logs why it failed and returns a negative errno.
  template <class Body>
  int attempt(std::string_view call, Body body) const {
    try {
      body();
      return 0;
    } catch (const Failure& failure) {
      write(CUOBJ_LOG_PATH_ERROR, call, failure.what());
      return -failure.code;
    } catch (const std::bad_alloc&) {
      write(CUOBJ_LOG_PATH_ERROR, call, "there is no memory");
      return -ENOMEM;
    }
  }

  /// Appends the library's name to the file that OBJWIRE_LIBRARY_LOG names, so that a report can say it was in use.
  void announce() const;

 private:
  const char* library_;
  std::ostream* stream_;
};

}  // namespace objwire::cuobject
