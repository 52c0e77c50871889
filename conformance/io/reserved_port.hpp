// A port on 127.0.0.1 for a server that another process will run.
#pragma once

#include <cstdint>

#include "io/wait.hpp"

namespace objwire::io {

/// A port that the kernel has picked and that is closed again can be picked once more before the server binds it. So
/// this one lies below the kernel's usual range, and no other run of objwire takes it while this object lives.
class ReservedPort {
 public:
  /// Throws io::Error if it finds none that is free.
  ReservedPort();

  std::uint16_t number() const { return number_; }

 private:
  Fd claim_;
  std::uint16_t number_ = 0;
};

}  // namespace objwire::io
