// The byte stream under an HTTP connection.
#pragma once

#include "base/deadline.hpp"

namespace objwire::http {

class Stream {
 public:
  virtual ~Stream() = default;
  /// Waits for at least one byte. Returns 0 at the end of the stream.
  virtual Result<std::size_t> read_some(MutableBytes to, const Deadline& deadline) = 0;
  virtual Result<void> write(Bytes bytes, const Deadline& deadline) = 0;
  /// Tells the peer that nothing more will be written. Later reads serve only to discard what it still sends.
  virtual void end_writing() = 0;
  /// Breaks the connection, so that no read or write waits any longer. Any thread may call this one.
  virtual void interrupt() = 0;
  /// Whether a read would not wait: bytes have come, or the peer has closed.
  virtual bool readable() = 0;
};

}  // namespace objwire::http
