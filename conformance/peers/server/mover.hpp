// Moves payloads between a server's bounded staging memory and a client's window.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "io/verbs.hpp"
#include "peers/policy.hpp"

namespace objwire::peers {

inline constexpr std::uint64_t staging_size = 1 << 20;

/// A queue pair with staging memory of its own: a DC initiator, or an RC connection.
struct Channel {
  Channel(const std::shared_ptr<io::Device>& owner, io::QueuePair pair, const ServerPolicy& policy);

  std::shared_ptr<io::Device> device;
  std::unique_ptr<char[]> staging;
  io::Region region;
  std::mutex in_use;
  std::optional<io::QueuePair> queue_pair;  // Gone once an operation has failed.
  std::atomic<bool> closed = false;
};

/// One operation.
struct Piece {
  std::uint64_t offset = 0;  // Where it starts in the payload.
  trace::Segment remote;
};

struct Transfer {
  enum class End { done, failed, stopped };

  /// These plan the operations, from `offset` in the window. What lies outside it extends its first or last segment.
  static Transfer writing(const wire::Token& token, trace::Content payload, std::int64_t offset = 0);
  static Transfer reading(const wire::Token& token, std::uint64_t length, std::int64_t offset = 0);
  /// Cuts the operations to at most `size` bytes each.
  void cut(std::uint64_t size);

  bool write = true;
  trace::Content bytes;  // The payload; of a read, what arrived before any failure.
  std::vector<Piece> pieces;
  std::optional<wire::QueuePairAddress> dc_target;
  std::shared_ptr<Channel> channel;  // The RC connection. Over DC, the initiator while the transfer runs.
  std::function<bool()> may_post;    // Empty for always.

  End end = End::done;
  bool left_in_doubt = false;      // An operation failed or was abandoned.
  std::optional<unsigned> status;  // The first failure's ibv_wc_status.
};

/// As many of `pieces`, from the first, as a send queue and its staging memory hold.
std::span<const Piece> next_batch(std::span<const Piece> pieces);
/// Stages and posts one batch. The caller holds `channel.in_use`. Throws io::Error if the device refuses.
void post_batch(Channel& channel, const Transfer& transfer, std::span<const Piece> batch);

class Mover {
 public:
  Mover(std::vector<std::shared_ptr<io::Device>> devices, const ServerPolicy& policy);

  bool has_dc() const;
  bool has_devices() const { return !devices_.empty(); }
  /// The device that best reaches `peer`; null if none can.
  std::shared_ptr<io::Device> device_for(const wire::QueuePairAddress& peer, bool dc) const;

  /// Posts the operations, waits for them, and sets how the transfer ended.
  void run(Transfer& transfer);
  /// An idle DC initiator that reaches `target`, or a new one. Null if no device reaches it.
  std::shared_ptr<Channel> take_initiator(const wire::QueuePairAddress& target);

 private:
  std::vector<std::shared_ptr<io::Device>> devices_;
  const ServerPolicy& policy_;
  std::mutex mutex_;
  std::multimap<const io::Device*, std::shared_ptr<Channel>> idle_;
};

}  // namespace objwire::peers
