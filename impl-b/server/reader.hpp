// Serves the reads of a batch or a queue, from the store into a window: spec/batch.md.
#pragma once

#include "protocol/version.hpp"
#include "server/window.hpp"

namespace b {

/// Not thread-safe. However many reads it serves, it holds no more than a staging buffer, and one range for each
/// request that it has in flight to the store.
class Reader {
 public:
  /// Called before each request to the store and each WRITE. It stops the work by throwing. Several
  /// threads may call it at once.
  using Check = std::function<void()>;

  /// Looks up each object. `window` is open.
  Reader(Store& store, RemoteWindow& window, std::vector<ObjectName> names, const Check& check);

  const std::vector<ObjectState>& states() const { return states_; }

  /// Serves the first of `reads`, and as many more as fit the staging buffer with it, and gives their statuses. It has
  /// written only those that are `ok`, and every WRITE has completed (BAT-5, BAT-6). Throws as RemoteWindow::move().
  std::vector<ReadStatus> serve_some(std::span<const Read> reads, const Check& check);

 private:
  /// A good read on its way.
  struct Piece {
    Read read;
    ReadStatus* status;
    size_t staged_at = 0;
  };
  /// Pieces whose sources lie between `first` and `end` of one object.
  struct Neighbours {
    std::span<const Piece> pieces;
    uint64_t first;
    uint64_t end;
  };
  void stage(std::vector<Piece> pieces, const Check& check);
  void stage_neighbours(const Neighbours& neighbours) const;
  void write(std::vector<Piece> pieces, const Check& check);

  Fetch fetch_;
  size_t parallel_requests_;
  RemoteWindow& window_;
  std::vector<ObjectName> names_;
  std::vector<ObjectState> states_;
};

}  // namespace b
