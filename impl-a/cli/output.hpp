// The file that `get` writes.
#pragma once

#include "base/descriptor.hpp"

namespace objwire::cli {

/// A regular file gets its name only when it is whole. A standard stream, a pipe or a device is written directly.
class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  ~Output();

  Result<void> open(const std::string& path);
  Result<void> write(Bytes bytes) { return write_all(file_.get(), bytes); }
  Result<void> commit();

 private:
  Descriptor file_;
  std::string path_;
  std::string partial_;
};

}  // namespace objwire::cli
