// A connection from one process's initiators to another's targets.
#pragma once

#include <sys/uio.h>

#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "link/frame.hpp"
#include "link/lease.hpp"

namespace objwire::nic {

/// Bytes in a memory file. The kernel does each copy, so memory that has been unmapped is an error and not a crash.
struct Extent {
  int fd = -1;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  bool copy_to(std::span<const iovec> memory) const;
  bool fill_from(std::span<const iovec> memory) const;
  std::vector<unsigned char> bytes() const;
};

Fd memory_file(const char* name);

/// Frames cross a socket, whose end reports the peer's death. Payloads cross one ring of shared memory each way.
/// Nothing here blocks, and nothing is thread-safe.
class Channel {
 public:
  enum class Role : std::uint8_t { initiator, target };
  Channel(Fd socket, Role role);

  Role role() const { return role_; }
  int socket() const { return socket_.get(); }
  bool is_open() const { return static_cast<bool>(socket_); }
  void close();

  /// Queues a frame until flush().
  void send(Frame frame);
  /// Returns false if the socket is full and frames remain.
  bool flush();

  /// Where the next payload of up to `wanted` bytes goes. Its length is 0 while the ring is full.
  Extent reserve(std::uint64_t wanted) const;
  void send_data(FlowId flow, std::uint64_t operation, const Extent& filled);

  /// Hands over one batch of frames. A payload is valid only during its call. Returns false once the peer is gone.
  bool receive(const std::function<void(const Frame&, const Extent& payload)>& handle);

  /// Flows that find the ring full take turns as it empties.
  void await_room(FlowId flow);
  std::optional<FlowId> next_turn();

  /// Mapped on first use. Null if it cannot be.
  const std::shared_ptr<LeaseTable>& leases();

  bool awaits_writable = false;

 private:
  bool receive_rings();
  void merge_pages_if_busy();
  Extent take_payload(std::uint32_t length);

  Fd socket_;
  Fd rings_;
  std::shared_ptr<LeaseTable> leases_;
  Role role_;
  std::uint64_t produced_ = 0;
  std::uint64_t credited_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t reported_ = 0;
  std::uint64_t next_merge_;
  std::deque<FlowId> waiting_;
  std::vector<Frame> output_;
  std::size_t output_sent_ = 0;  // This and input_filled_ count bytes, not frames.
  std::size_t input_filled_ = 0;
  std::vector<Frame> input_;
};

}  // namespace objwire::nic
